"""A short tour of the bundled models: records, a search, guesses, and their speed."""

import time

from sentcomp import Index, SentComp

base = SentComp.from_pretrained("sentcomp-base")

print("A text becomes a record: 32 bytes to search by, and a few more that make it exact.")
for text in (
    "The central bank raised interest rates for the second time this year, and warned that it "
    "might have to do so again.",
    "She practised the violin every evening until the neighbours complained.",
    "Zoë paid €4.50 for  two crêpes 🥞.",
):
    record, alone = base.to_bytes(text), base.to_bytes(text, searchable=False)
    verdict = "exact" if base.from_bytes(record) == text else "NOT exact"
    sizes = f"{len(text.encode())} bytes → {len(record)}, or {len(alone)} for the text alone"
    print(f"  {text}\n  {sizes}  ({verdict})")

print("\nAn index holds records and no text, and finds them by meaning:")
library = [
    "Knead the dough for ten minutes, then leave it somewhere warm to rise.",
    "The central bank raised interest rates for the second time this year.",
    "Our dog hides under the bed whenever there is a thunderstorm.",
    "The program crashed because the disk was full.",
]
with Index(":memory:", base) as index:
    index.add(library)
    for query in ("my pet is scared of storms", "baking bread", "software failure"):
        print(f"  {query}\n  → {index.search(query, k=1)[0].text}")

print("\nFrom a vector alone, with no record, comes a best guess:")
for text in library[1:3]:
    print(f"  {text}\n  → {base.decode(base.encode(text))}")

small = SentComp.from_pretrained("sentcomp-small")
vector = small.encode(library[0])
print(f"\nsentcomp-small holds the exact text in the vector itself, of {len(vector)} numbers:")
print(f"  {small.decode(vector)}")

many = [f"Note {number}: {library[number % len(library)]}" for number in range(500)]
records = base.to_bytes(many)
jobs = {
    "embed": lambda: base.embed(many),
    "to_bytes": lambda: base.to_bytes(many),
    "from_bytes": lambda: base.from_bytes(records),
}
print("\nsentcomp-base on this machine, with short sentences:")
for name, job in jobs.items():
    started = time.perf_counter()
    job()
    print(f"  {name:10} {len(many) / (time.perf_counter() - started):7,.0f} a second")
