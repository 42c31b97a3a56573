"""Record sizes, retrieval and best guesses as tables."""

import statistics

from ..evaluation.examples import RecordTrip
from ..runtime.output import JsonObject
from ..runtime.terminal import printable, table

Rows = list[list[str]]

_METHODS = {
    "embed": "embed",
    "signs": "Signs",
    "hamming": "Both as signs",
    "index": "Index",
    "index_fastest": "Index, fastest",
    "teacher": "Teacher",
    "bm25": "BM25",
    "teacher_and_bm25": "Teacher and BM25",
}
_MOST_SOURCES = 20


def size_rows(scores: JsonObject, start: str = "as it started") -> Rows:
    """The results of `score_records`. `start` names the model that training began from."""
    sizes, reference = scores["bytes"], scores["reference"]
    names = {
        "utf8": "UTF-8",
        "record": f"Record: {scores['sign_bytes']} bytes of signs, and the text given them",
        "text_alone": "The text alone, by the decoder without the signs",
        "zstd_dictionary": f"zstd, with a dictionary from the {reference}",
        "brotli": "brotli",
        "ppmd": "PPMd",
        "start_record": f"Control: a record, by the decoder {start}",
        "start_alone": f"Control: the text alone, by the decoder {start}",
        "unigram": f"Control: the text alone, by a unigram model of the {reference}",
        "untrained": "Control: the text alone, by an untrained decoder",
    }
    lines = [(name, sizes[key], sizes["utf8"]) for key, name in names.items() if key in sizes]
    lines.append(("Control: random tokens alone", sizes["random_alone"], sizes["random_utf8"]))
    rows = [[name, f"{size:.1f}", f"{size / max(raw, 1):.0%}"] for name, size, raw in lines]
    return [["", "Mean bytes", "Of its UTF-8"], *rows]


def source_rows(by_source: JsonObject) -> Rows:
    """Mean bytes for each of the largest sources."""
    rows = [["Source", "Sentences", "UTF-8", "Record", "Text alone"]]
    largest = sorted(by_source.items(), key=lambda item: -item[1]["sentences"])[:_MOST_SOURCES]
    for source, own in largest:
        sizes = [f"{own['bytes'][key]:.1f}" for key in ("utf8", "record", "text_alone")]
        rows.append([source, f"{own['sentences']:,}", *sizes])
    return rows


def format_sizes(scores: JsonObject, start: str = "as it started") -> str:
    title = f"{scores['sentences']:,} sentences, each alone; {scores['exact_text']:.2%} came back"
    parts = [f"{title} exactly", table(size_rows(scores, start))]
    if len(scores.get("by_source", ())) > 1:
        parts.append(table(source_rows(scores["by_source"])))
    return "\n\n".join(parts)


def mean_ndcg(sets: JsonObject, key: str = "ndcg") -> dict[str, float]:
    """Each method's mean over the sets that have these scores."""
    scores = [own[key] for own in sets.values() if key in own]
    return {method: statistics.mean(own[method] for own in scores) for method in scores[0]}


def retrieval_rows(sets: JsonObject, key: str = "ndcg") -> Rows:
    """The results of `score_retrieval`, by each set's name."""
    scores, means = {x: own[key] for x, own in sets.items() if key in own}, mean_ndcg(sets, key)
    methods = [method for method in _METHODS if method in means]
    if len(scores) > 1:
        scores["Mean"] = means
    rows = [[name, *(f"{100 * own[x]:.1f}" for x in methods)] for name, own in scores.items()]
    title = "nDCG@10" if key == "ndcg" else "Joined eight at a time"
    return [[title, *(_METHODS[method] for method in methods)], *rows]


def format_retrieval(sets: JsonObject) -> str:
    parts = [table(retrieval_rows(sets))]
    if any("ndcg_joined" in own for own in sets.values()):
        parts.append(table(retrieval_rows(sets, "ndcg_joined")))
    shares = [f"{x} {own['index_size']:.0%}" for x, own in sets.items() if "index_size" in own]
    if shares:
        parts.append(f"The index's size against the documents' UTF-8: {', '.join(shares)}.")
    if over_limit := sum(own["over_limit"] for own in sets.values()):
        parts.append(f"{over_limit:,} text(s) over the token limit got no vector.")
    return "\n\n".join(parts)


def guess_rows(scores: JsonObject) -> Rows:
    """The results of `score_guesses`."""
    names = {"single": "From a text's vector", "midpoint": "From the midpoint of two"}
    rows = [[x, f"{scores[k]:.2f}", f"{scores[f'{k}_control']:.2f}"] for k, x in names.items()]
    return [["Best guesses", "The teacher's cosine", "Control: with other texts"], *rows]


def format_record_trip(trip: RecordTrip) -> str:
    verdict = "Exact" if trip.returned == trip.original else "NOT exact"
    size, rest = len(trip.original.encode()), len(trip.record) - trip.sign_bytes
    return (
        f"Original:                   {printable(trip.original)}\n"
        f"From the record:            {printable(trip.returned)}\n"
        f"Best guess from the vector: {printable(trip.guess)}\n"
        f"{verdict}: {size:,} bytes of UTF-8 in a record of {len(trip.record):,}, "
        f"which is {trip.sign_bytes} of signs for search and {rest:,} more."
    )
