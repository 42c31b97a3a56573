"""A reader of records that follows docs/format.md step by step, and uses nothing of sentcomp."""

import json
import math
from decimal import Decimal

import numpy as np
from safetensors.numpy import load_file

F = np.array([int(2**24 * (Decimal(-k) / 64).exp()) + 1 for k in range(1101)])
SEPARATORS = (b" ", b"", b"\n", b"\r\n")
CASES = (bytes, bytes.capitalize, bytes.upper)


def quantize(x, levels):
    peak = max(np.abs(x).max(), np.float32(2**-20))
    return np.round(x * (levels / peak)), peak / levels


def narrow(x, terms=None):
    return quantize(x, min(2**24 // (127 * (terms or len(x))), 255))


def frequencies(z):
    return F[np.minimum((z.max() - z) * 64, 1100).astype(int)]


def logsumexp(z):
    steps = np.argmax(2**48 // frequencies(z).sum() >= F)
    return z.max() + np.float32(steps / 64)


def relu(x):
    return np.maximum(x, 0)


class Code:
    def __init__(self, code):
        self.code, self.digits, self.low, self.width = code, 7, 0, 254 * 2**48

    def choose(self, logits):
        counts = frequencies(logits)
        value = int.from_bytes(self.code[: self.digits].ljust(self.digits, b"\0"))
        part = self.width // int(counts.sum())
        choice = int(np.argmax(counts.cumsum() > (value - self.low) // part))
        self.low += part * int(counts[:choice].sum())
        self.width = part * int(counts[choice])
        while self.width < 2**48:
            self.low, self.width, self.digits = self.low * 256, self.width * 256, self.digits + 1
        return choice


class Reader:
    def __init__(self, folder):
        self.config = json.loads((folder / "config.json").read_text())
        tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))
        vocabulary = tokenizer["model"]["vocab"]
        pieces = sorted(vocabulary, key=vocabulary.get)
        self.spelt = [piece.removeprefix("##").encode() for piece in pieces]
        self.spelt += [bytes([value]) for value in range(256)]
        for token in tokenizer["added_tokens"]:
            self.spelt[token["id"]] = b""

        stored = load_file(folder / "model.safetensors")
        scales = stored["autoencoder.row_scales"].astype(np.float32)
        self.weights, self.scales = {}, {}
        for full_name, values in sorted(stored.items()):
            name = full_name.removeprefix("autoencoder.decoder.").removesuffix(".weight")
            self.weights[name] = values.astype(np.float32)
            if values.ndim == 2:
                self.scales[name], scales = np.split(scales, [len(values)])
        self.slot_of = stored["autoencoder.decoder.slot_of"].tolist()

    def times(self, name, x):
        numbers, scale = narrow(x)
        return self.weights[name] @ numbers * self.scales[name] * scale

    def linear(self, name, x):
        return self.times(name, x) + self.weights.get(f"{name}.bias", 0)

    def row(self, name, number):
        return self.weights[name][number] * self.scales[name][number]

    def norm(self, name, x):
        numbers, count = quantize(x, 2047)[0], len(x)
        total, squares = float(numbers.sum()), float(np.sum(numbers.astype(float) ** 2))
        mean = np.float32(total / count)
        factor = np.float32(count / math.sqrt(count * squares - total**2 + 1))
        return (numbers - mean) * factor * self.weights[name] + self.weights[f"{name}.bias"]

    def attend(self, query, keys, values):
        numbers, scale = narrow(query * np.float32(1 / math.sqrt(len(query))))
        counts = frequencies(np.array([numbers @ key * own * scale for key, own in keys]))
        shares = counts.astype(np.float32) * np.float32(1 / counts.sum())
        rows, scales = map(np.array, zip(*values, strict=True))
        numbers, scale = narrow(shares * scales, self.config["max_position_embeddings"])
        return numbers @ rows * scale

    def layer(self, number, hidden, memory):
        name, heads, mixed = f"stack.layers.{number}", self.config["num_decoder_heads"], []
        parts = [
            np.split(self.linear(f"{name}.attention.self.{part}", hidden), heads)
            for part in ("query", "key", "value")
        ]
        for head, (query, key, value) in enumerate(zip(*parts, strict=True)):
            keys, values = memory.setdefault((number, head), ([], []))
            keys.append(quantize(key, 127))
            values.append(quantize(value, 127))
            mixed.append(self.attend(query, keys, values))
        merged = self.linear(f"{name}.attention.output.dense", np.concatenate(mixed))
        hidden = self.norm(f"{name}.attention.output.LayerNorm", merged + hidden)
        inner = relu(self.linear(f"{name}.intermediate.dense", hidden))
        hidden = self.linear(f"{name}.output.dense", inner) + hidden
        return self.norm(f"{name}.output.LayerNorm", hidden)

    def read_code(self, code, signs):
        config, has_signs, memory, text = self.config, signs.any(), {}, b""
        common, block_size = config["num_common_tokens"], config["token_block_size"]
        row_size, width = config["embedding_size"], config["decoder_hidden_size"]
        inner = relu(self.linear("signs_up", signs))
        features = self.linear("signs_linear", signs) + self.linear("signs_down", inner)
        topic, offset = features[:row_size] / 16, features[row_size:]
        bias = self.weights["symbol_bias"] + self.weights["given_bias"] * has_signs
        by_block = (self.times("symbol_table", topic) + bias)[common:].reshape(-1, block_size)
        prior = np.array([logsumexp(logits) for logits in by_block])

        end = self.slot_of[config["eos_token_id"]]
        slot, form, total = end, 0, np.zeros(row_size)
        for position in range(config["max_position_embeddings"]):
            row = self.row("symbol_table", slot)
            total += row
            extra = self.linear("total_projection", total.astype(np.float32) / 4) * has_signs
            hidden = self.linear("row_projection", row) + offset + self.row("form_table", form)
            hidden = hidden + self.row("position_table", position) + extra[:width]
            for number in range(config["num_decoder_layers"]):
                hidden = self.layer(number, hidden, memory)
            output = self.linear("output", hidden)
            query = (output[:row_size] + extra[width:]) / 16
            logits = self.times("symbol_table", query + topic) + bias

            blocks = self.times("block_table", query) + prior
            slot = code.choose(np.concatenate([logits[:common], blocks]))
            if slot >= common:
                first = common + (slot - common) * block_size
                slot = first + code.choose(logits[first : first + block_size])
            mixed = self.linear("form_projection", self.row("symbol_table", slot))
            form_logits = self.linear("form_output", relu(mixed + output[row_size:]))
            form = code.choose(form_logits + self.row("form_bias", slot))
            text += SEPARATORS[form // 3] + CASES[form % 3](self.spelt[self.slot_of.index(slot)])
            if slot == end:
                return text
        raise ValueError("the code has no end")

    def read(self, record, searchable):
        signs, body = np.zeros(self.config["hidden_size"], np.float32), record
        if searchable:
            head, body = record[: len(signs) // 8], record[len(signs) // 8 :]
            signs += np.unpackbits(np.frombuffer(head, np.uint8)) * 2.0 - 1
        if body[0] == 0xFF:
            return body[1:].decode()
        if body[0] < 0xFE:
            return self.read_code(Code(body), signs).decode()
        text, rest = b"", body[1:]
        while rest:
            length, start = (rest[0], 1) if rest[0] < 255 else (int.from_bytes(rest[1:3]), 3)
            text += self.read_code(Code(rest[start : start + length]), np.zeros_like(signs))
            rest = rest[start + length :]
        return text.decode()
