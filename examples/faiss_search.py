"""Search records in FAISS: their signs go into a binary index, and only the hits are decoded.

Usage: sentcomp encode notes.txt --lines --model sentcomp-base --out notes.parquet
       python examples/faiss_search.py notes.parquet "a query"
"""

import sys

import faiss
import numpy as np
import pyarrow.parquet as pq

from sentcomp import SentComp

SHORTLIST, HITS = 40, 3

path, query = sys.argv[1:]
model = SentComp.from_pretrained("sentcomp-base")
table = pq.read_table(path)
signs, rest = table["signs"].to_pylist(), table["rest"].to_pylist()

index = faiss.IndexBinaryFlat(256)
index.add(np.frombuffer(b"".join(signs), np.uint8).reshape(-1, 32))

wanted = model.embed(query)
_, found = index.search(np.packbits(wanted > 0)[None], min(SHORTLIST, index.ntotal))
rows = found[0]

# Hamming distance is coarse, so the shortlist is decoded and scored again in floats.
texts = model.from_bytes([signs[row] + rest[row] for row in rows])
cosines = model.embed(texts) @ wanted
for best in np.argsort(-cosines)[:HITS]:
    print(f"{cosines[best]:.2f}  row {rows[best]}: {texts[best]}")
