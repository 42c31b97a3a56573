"""How many multiply-adds each job needs, and how many the processor can do."""

import time

from ...records.codec import RecordCodec
from ...records.engine import core, kernel_in_use
from ...records.shape import Shape
from ...runtime.hardware import thread_count
from ...runtime.output import JsonObject

_ROUNDS = 2**26  # about a quarter of a second


def peak_rate() -> float:
    """Multiply-adds a second, with the kernel's own instruction on registers alone."""
    started = time.perf_counter()
    done = core().run_at_peak(kernel_in_use(), _ROUNDS, thread_count())
    return done / (time.perf_counter() - started)


def _encoding(shape: Shape, tokens: int) -> int:
    width = shape.encoder_width
    layer = 4 * width**2 + 2 * width * shape.encoder_inner + 2 * width * tokens
    # The last layer works out keys and values for every token, and the rest for the leading one.
    last = layer + (tokens - 1) * 2 * width**2 if shape.encoder_depth else 0
    return tokens * layer * max(shape.encoder_depth - 1, 0) + last + width * shape.vector_size


def _coding(codec: RecordCodec, text: str) -> int:
    shape, arrays = codec.weights.shape, codec.weights.decoder
    sizes = {name: x.size for name, x in arrays.items() if x.ndim == 2}
    linear = sum(size for name, size in sizes.items() if "table" not in name and "bias" not in name)
    for_signs = sum(size for name, size in sizes.items() if name.startswith("signs_"))
    common = shape.common * shape.row_size
    each_symbol = linear - for_signs + common + sizes["block_table.weight"]
    slots = arrays["slot_of"][[symbol for symbol, _ in codec.speller.spell(text)]]
    attention = shape.decoder_depth * shape.decoder_width * len(slots) * (len(slots) + 1)
    in_blocks = int((slots >= shape.common).sum()) * shape.block_size * shape.row_size
    priors = sizes["symbol_table.weight"] - common
    return for_signs + priors + len(slots) * each_symbol + attention + in_blocks


def multiply_adds(codec: RecordCodec, texts: list[str], tokens: list[int]) -> dict[str, float]:
    """The mean for a text in each job, without padding. Each is taken to fit one window."""
    encoding = sum(_encoding(codec.weights.shape, count) for count in tokens) / len(texts)
    coding = sum(_coding(codec, text) for text in texts) / len(texts)
    return {"embed": encoding, "to_bytes": encoding + coding, "from_bytes": coding}


def peak_rows(results: JsonObject) -> list[list[str]]:
    peak = results["peak"]
    rate = peak["multiply_adds_per_second"] / 1e9
    title = f"Kernel {results['kernel']}, whose peak is {rate:.0f} billion a second"
    rows = [[title, "Million multiply-adds a sentence", "Share of the peak"]]
    for job, share in peak["share"].items():
        rows.append([job, f"{peak['multiply_adds_per_text'][job] / 1e6:,.0f}", f"{share:.0%}"])
    return rows
