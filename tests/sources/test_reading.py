import codecs
import csv
import gzip
import io
import json
import random
import sys

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

from sentcomp.sources import decoding, limits, readers
from sentcomp.sources.files import ByteFile
from sentcomp.sources.readers import csv_table

TEXTS = ['The café is shut; Zoë said "wait", so we did.', "It costs €3, or so. “Fine,” he said."]
SENTENCES = [TEXTS[0], "It costs €3, or so.", "“Fine,” he said."]


def table(header=("id", "text"), delimiter=",", above=""):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows([header, *enumerate(TEXTS)])
    return above + out.getvalue()


def json_lines(key="text"):
    return "".join(json.dumps({"id": 1, key: text}, ensure_ascii=False) + "\n" for text in TEXTS)


CONTENTS = {
    "plain.txt": "\n".join(TEXTS),
    "plain.jsonl": json_lines(),
    "content.jsonl": json_lines("Content"),
    "no-extension": json_lines(),
    "joined.jsonl": json_lines().replace("\n", "", 1),
    "array.json": json.dumps([{"text": text} for text in TEXTS], indent=1, ensure_ascii=False),
    "commas.csv": table(),
    "semicolons.csv": table(("id", "Text"), ";"),
    "tabs.csv": table(("id", " sentence "), "\t"),
    "titled.csv": table(("id", "content"), ";", "Sentences\nExported in May, by hand\n\n"),
    "padded-title.csv": table(above="Text,\n,\n"),
    "excel.csv": table(delimiter=";", above="sep=;\n"),
    "unquoted.tsv": "id\ttext\n" + "".join(f'"x" y\t{text}\n' for text in TEXTS),
    "one-column.csv": "text\n" + "\n".join(TEXTS),
}
SAVINGS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n{text}\n".replace("\n", "\n\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.fixture
def split(tmp_path, sentcomp):
    def run(name, content, *options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sentcomp("split", tmp_path / name, *options)

    return run


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", CONTENTS)
def test_every_form_gives_the_same_sentences(name, saving, split):
    outcome = split(name + ".gz" * (saving == "gzip"), SAVINGS[saving](CONTENTS[name]))
    assert outcome.out.splitlines() == SENTENCES, outcome.err
    assert ("guessed" in outcome.err) == (saving in ("windows-1252", "utf-16 unmarked"))


def test_parquet_and_standard_input(split, sentcomp, monkeypatch):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"n": [1, 2, 3], "Text": [*TEXTS, None]}), parquet)
    assert split("a.parquet", parquet.getvalue()).out.splitlines() == SENTENCES
    assert split("a.parquet.gz", gzip.compress(parquet.getvalue())).out.splitlines() == SENTENCES
    split("b.parquet", parquet.getvalue()[:-9]).fails_with("b.parquet", "cut short")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json_lines().encode())))
    assert sentcomp("split", "-").out.splitlines() == SENTENCES


@pytest.mark.parametrize("form", ["uncompressed", "lz4", "zstd", "stream"])
def test_arrow_files_and_streams(form, split):
    rows, out = pa.table({"text": pa.array(TEXTS).dictionary_encode()}), io.BytesIO()
    if form == "stream":
        with pa.ipc.new_stream(out, rows.schema) as writer:
            writer.write_table(rows)
    else:
        feather.write_feather(rows, out, compression=form, chunksize=1)
    data = out.getvalue()
    for name, content in ("a.arrow", data), ("a.feather", data), ("a.gz", gzip.compress(data)):
        assert split(name, content).out.splitlines() == SENTENCES
    split("b.arrow", data[:-20]).fails_with("b.arrow", "cut short")


def test_a_damaged_offset_in_arrow_is_an_error(split):
    feather.write_feather(pa.table({"text": ["abc", "de"]}), out := io.BytesIO(), "uncompressed")
    data = out.getvalue().replace(b"\3\0\0\0\5\0\0\0", b"\3\0\0\x70\5\0\0\0")
    split("a.arrow", data).fails_with("a.arrow", "not Parquet or Arrow")


def test_column_and_encoding_can_be_chosen(split):
    assert (
        split("a.csv", table(("text", "review")), "--column", "review").out.splitlines()
        == SENTENCES
    )
    assert (
        split("a.jsonl", '{"page": {"body": "It rained."}}', "--column", "page.body").out
        == "It rained.\n"
    )
    assert split("a.txt", b"\xe9 \xe9", "--encoding", "cp1251").out == "й й\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Hi.\n", "ascii"),
        ("It costs €3, or so. " * 9, "utf-8"),
        ("→ ← ↑\n", "utf-8"),
        ("£5", "utf-8-sig"),
        ("It rained.", "utf-16-be"),
        ("\x1b[31mred\x1b[0m text\n", "utf-8"),
        ("A stray\x00 zero\n", "utf-8"),
        ("name,price\nbolt,£5\nnut,£3\n", "cp1252"),
        ("Zoë\n", "cp1252"),
        ("Hyvää päivää, mitä kuuluu? Älä välitä.", "cp1252"),
    ],
)
def test_short_and_odd_texts_are_read_in_their_own_encoding(text, encoding):
    assert decoding.inspect_text(ByteFile(text.encode(encoding), "a.txt")).text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("ascii_bytes", [2**20 - 1, 3 * 2**20])
def test_the_first_accent_may_come_late_or_across_two_blocks(ascii_bytes, encoding, tmp_path):
    text = ("It rained all day.\n" * 200_000)[:ascii_bytes] + "é, said Zoë."
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert decoding.inspect_text(ByteFile(tmp_path / "a.txt", "a.txt")).encoding == encoding


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zażółć gęślą jaźń, proszę pana.", "cp1250"),
        ("Spotkanie jest w piątek o ósmej.", "cp1250"),
        ("Dün bütün gün yağmur yağdı, işe gidemedik.", "cp1254"),
        ("Вчера весь день шёл дождь.", "cp1251"),
        ("Χθες έβρεχε όλη μέρα.", "cp1253"),
        ("東京都は来年度予算案を発表した。", "shift_jis"),
        ("昨日は一日中雨が降ったので、船は港を出なかった。", "euc_jp"),
        ("昨天下了一整天的雨。", "gbk"),
        ("어제는 하루 종일 비가 와서 배가 항구를 떠나지 못했다.", "cp949"),
    ],
)
def test_an_old_code_page_is_found_and_named(text, encoding, split):
    outcome = split("a.txt", text.encode(encoding))
    assert outcome.out == f"{text}\n" and "guessed the encoding" in outcome.err
    assert split("a.csv", f'id,text\n1,"{text}"'.encode(encoding)).out == f"{text}\n"


def test_a_new_format_is_one_module_and_one_entry(tmp_path, sentcomp, monkeypatch):
    (tmp_path / "quotes.py").write_text(
        "from sentcomp.sources.rows import TextRow\n"
        "def text_rows(file, column, id_column, others):\n"
        "    return (TextRow(file.name, line.removeprefix('> ')) for line in file.lines())\n"
    )
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(tmp_path)])
    monkeypatch.setitem(readers.FORMATS, "quotes", readers.Format("quotes", "quotes", (".q",)))
    (tmp_path / "mail").mkdir()
    (tmp_path / "mail" / "a.q").write_text("> It rained.\n> We left.\n")
    assert sentcomp("split", tmp_path / "mail").out == "It rained.\nWe left.\n"


def test_empty_null_and_long_rows_are_counted(split):
    rows = [
        {"id": 0},
        {"text": None},
        {"text": " "},
        None,
        {"text": "x" * 511},
        {"text": "y" * 512},
    ]
    outcome = split("a.jsonl", "\n".join(map(json.dumps, rows)))
    assert outcome.out == "x" * 511 + "\n"
    assert "4 empty or null" in outcome.err and "1 sentence(s) of 512" in outcome.err


def test_cells_are_text_whatever_they_look_like(split):
    outcome = split("a.csv", 'id,text\n1,NA\n2,007\n3,null\n4,"One.\r\nTwo."\n5,text\n')
    assert outcome.out.splitlines() == ["NA", "007", "null", "One.", "Two.", "text"]


def test_half_an_emoji_is_replaced_and_reported(split):
    outcome = split("a.jsonl", '{"text": "Nice \\ud83d"}')
    assert outcome.out == "Nice \ufffd\n" and "line 1" in outcome.err


@pytest.mark.parametrize(
    ("name", "content", "phrases"),
    [
        ("a.jsonl", '{"text": "Fine."}\n\n{"text": "Cut', ["line 3", "not valid JSON"]),
        ("a.jsonl", '{"text": "Fine."}\n{"text": 7}', ["line 2", "not a string"]),
        ("a.jsonl", '{"title": "A", "review": "B"}', ["line 1", "'review'", "--column"]),
        ("a.jsonl", '{"text": "A", "x": ' + "[" * 300 + "]" * 300 + "}", ["line 1", "nested"]),
        ("a.jsonl", '{"text": "A"}\n{"x": ' + "[" * 200_000, ["line 2", "nested"]),
        ("a.csv", "sentence,content\nOne.,Two.\n", ["line 1", "--column"]),
        ("a.csv", "kind,message\ntext,Hello\n", ["line 1", "'message'", "--column"]),
        ("a.csv", "id,text\n1,Fine.\n2,One, two.\n", ["line 3", "3 cells"]),
        ("a.csv", 'id,text\n1,Fine.\n2,"Open\n3,More.\n', ["line 3", "not valid CSV"]),
        ("a.txt", "Zoë\nZoë\n".encode() + b"caf\xe9 au lait", ["line 3", "0xe9"]),
        ("a.txt", random.Random(0).randbytes(2000), ["binary"]),
        ("a.txt", b"%PDF-1.7\nText.", ["binary"]),
        ("a.txt.gz", gzip.compress(b"It rained. " * 99)[:-12], ["cut short"]),
        ("a.txt", " \n\n", ["no sentences"]),
        ("a.txt", "word " * 500, ["no sentences", "512"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_broken_files_are_named_with_their_cause(name, content, phrases, split):
    split(name, content).fails_with(name, *phrases)


def test_the_row_limit_holds_for_lines_and_cells(split, monkeypatch):
    for module in (decoding, csv_table):
        monkeypatch.setattr(module, "MAX_ROW_CHARACTERS", 3000)
    split("a.txt", "Fine.\n" + "x" * 3001).fails_with("line 2", "3,000")
    split("a.csv", 'id,text\n1,"' + "Many lines.\n" * 400 + '"').fails_with("line 2", "3,000")


def test_a_folder_says_what_it_skips(tmp_path, sentcomp):
    (tmp_path / "inner").mkdir()
    for name in ("a.txt", "inner/b.TXT", "README.md", "photo.jpg", ".hidden.txt"):
        (tmp_path / name).write_text(f"From {name}")
    outcome = sentcomp("split", tmp_path)
    assert outcome.out == "From a.txt\nFrom inner/b.TXT\n"
    assert "README.md;" in outcome.err and "1 picture(s)" in outcome.err
    sentcomp("split", tmp_path / "absent.txt").fails_with("absent.txt", "no such file")


def test_a_folder_follows_the_walkers_rules_and_a_broken_file_spares_the_rest(tmp_path, sentcomp):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "b3Bl" * 16
    files = {".gitignore": "a.*", "a.txt": "A.", "b.jsonl": '{"text": "B."}\n{', "c.txt": "C."}
    for name, text in {**files, "d.txt": "%PDF-1.4", "deploy": key, "id_rsa": "Key."}.items():
        (tmp_path / name).write_text(text)
    outcome = sentcomp("split", tmp_path)
    assert outcome.out == "B.\nC.\n"
    assert all(x in outcome.err for x in ("b.jsonl, line 2", "d.txt: is a", "deploy:", "id_rsa:"))
    assert sentcomp("split", tmp_path, "--no-ignore", "--exclude", "[bc].*").out == "A.\n"
    assert sentcomp("split", tmp_path / "id_rsa").out == "Key.\n"


@pytest.mark.parametrize("name", ["a.txt.gz", "a.parquet", "a.arrow", "zstd.arrow"])
def test_a_file_that_unpacks_past_the_limit_is_refused(name, split, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    texts, out = pa.array(["It rained. " * 100] * 2000), io.BytesIO()
    if name.endswith("gz"):
        out.write(gzip.compress(b"a\n" * 2**20))
    elif name.endswith("parquet"):
        pq.write_table(pa.table({"text": texts}), out)
    else:
        texts = texts if "zstd" in name else texts.dictionary_encode()
        feather.write_feather(pa.table({"text": texts}), out, compression="zstd")
    split(name, out.getvalue()).fails_with(name, "over the limit of 1 MiB")


def test_escape_codes_never_reach_the_terminal(split):
    assert split("a.txt", "A \x1b[2J[bold]b\x07.").out == "A \\x1b[2J[bold]b\\x07.\n"
    outcome = split("\x1b[31m.csv", "\x1b]0;x,y\n1,2")
    assert outcome.code and "\x1b" not in outcome.err


@pytest.mark.parametrize("text", ["£5", "€3"])
def test_a_windows_file_of_little_but_symbols_is_read(text, sentcomp, tmp_path):
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    assert sentcomp("split", tmp_path / "a.txt").out == f"{text}\n"
