import base64
import gzip
import itertools
import json
import os
import random
import sys
import tracemalloc
from pathlib import Path

import pytest

from sentcomp.data_prep.dataset import PreparedDataset
from sentcomp.index.text.base64_text import base64_spans
from sentcomp.sources.documents import read_document
from sentcomp.sources.documents.isolation import isolated
from sentcomp.sources.finding import local_source
from sentcomp.sources.options import ReadOptions
from support.commands import flags
from support.document_kit import (
    PASSWORD,
    PICTURE,
    WORD_NAMESPACES,
    doc,
    docx,
    drawn,
    eml,
    epub,
    mbox,
    notebook,
    open_document,
    pdf,
    pptx,
    word_paragraph,
    word_run,
    xlsx,
    zipped,
)

LETTERS = Path(__file__).parents[1] / "documents"
LETTER = [
    "Harbour notes",
    "The ferry left the harbour a little after six, and by the time it had rounded the point the "
    "rain had stopped.",
    "Dr. Amin found the well-known officer’s first affidavit in a café near St. Louis.",
    "“Who goes there?” Mara asked.",
    "Repairs",
    "Zoë replaced valve E-4012 on Jan. 5 and wrote to Captain Okoro about the office in Lisbon, "
    "which had charged €3.50 for each page.",
    "A gull followed them for a mile.",
]
TEXT = "It rained all day. We left."
SAMPLES = {
    "a.pdf": pdf(drawn(TEXT)),
    "a.docx": docx(word_paragraph(TEXT)),
    "a.epub": epub(f"<p>{TEXT}</p>"),
    "a.pptx": pptx(TEXT),
    "a.xlsx": xlsx(Log=[[TEXT]]),
    "a.odt": open_document("text", f"<text:p>{TEXT}</text:p>"),
    "a.rtf": b"{\\rtf1 %s}" % TEXT.encode(),
    "a.html": f"<p>{TEXT}</p>".encode(),
    "a.eml": eml(TEXT),
    "a.mbox": mbox(eml(TEXT)),
    "a.ipynb": notebook({"source": [TEXT]}),
}
BASE64 = base64.b64encode(random.Random(0).randbytes(300)).decode()
JAPANESE = "昨日は一日中雨が降った。"


def paragraphs(name, data, encoding=None):
    return read_document(name, data, encoding).text.removesuffix("\n").split("\n\n")


@pytest.fixture
def save(tmp_path):
    def write(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("suffix", ["html", "docx", "pdf", "epub"])
def test_a_letter_that_libreoffice_saved_gives_its_sentences(suffix, sentcomp):
    outcome = sentcomp("split", LETTERS / f"letter.{suffix}")
    title_and_author = 2 if suffix == "epub" else 0
    assert outcome.out.splitlines()[title_and_author:] == LETTER and not outcome.err


@pytest.mark.parametrize("name", SAMPLES)
def test_split_reads_each_kind_in_any_case_and_gzipped(name, save, sentcomp):
    for path in save(name.upper(), SAMPLES[name]), save(f"{name}.gz", gzip.compress(SAMPLES[name])):
        assert sentcomp("split", path).out.splitlines()[-2:] == ["It rained all day.", "We left."]


def test_a_folder_gives_no_documents_and_format_text_gives_the_markup(save, sentcomp, tmp_path):
    for name, data in SAMPLES.items():
        save(name, data)
    save("notes.txt", b"Only this.")
    outcome = sentcomp("split", tmp_path)
    assert outcome.out == "Only this.\n" and f"skipped {len(SAMPLES)} file(s)" in outcome.err
    assert sentcomp("split", tmp_path / "a.html", "--format", "text").out.startswith("<p>It")


def test_prepare_names_an_unreadable_document_and_goes_on(
    save, sentcomp, tmp_path, tokenizer_folder
):
    days = [f"It rained on day {day}." for day in range(40)]
    files = [
        save("scan.pdf", pdf(PICTURE)),
        save("diary.docx", docx("".join(map(word_paragraph, days[:20])))),
        save("cut.epub", SAMPLES["a.epub"][:-30]),
        save("log.pdf", pdf(drawn(*days[20:]))),
    ]
    outcome = sentcomp("prepare", *files, *flags(out=tmp_path / "out", tokenizer=tokenizer_folder))
    assert "scan.pdf: has no text" in outcome.err and "cut.epub: is cut short" in outcome.err
    assert outcome.code == 0 and "Left out: 2 unreadable file(s)" in outcome.out
    dataset = PreparedDataset.find(tmp_path / "out")
    rows = [row for split in ("train", "validation", "test") for row in dataset.split(split)]
    assert sorted(row["text"] for row in rows) == sorted(days)
    assert {row["source"] for row in rows} == {"diary", "log"}
    sentcomp("push", tmp_path / "out", "--to-folder", tmp_path / "published")
    assert "2 unreadable files" in (tmp_path / "published" / "README.md").read_text()
    sentcomp("split", files[0], files[2]).fails_with("no sentences", "2 unreadable")


def test_a_report_names_an_unreadable_document_and_goes_on(save, sentcomp, tmp_path, tiny_run):
    files = [save("scan.pdf", pdf(PICTURE)), save("log.pdf", pdf(drawn("The dog left.")))]
    outcome = sentcomp("evaluate", *files, *flags(model=tiny_run, report=tmp_path / "report"))
    assert outcome.code == 0 and "scan.pdf: has no text" in outcome.err
    (listed,) = (tmp_path / "report").glob("*.jsonl")
    places = [json.loads(line)["place"] for line in listed.read_text().splitlines()]
    assert places == [str(files[0]), f"{files[1]}, page 1"]


def test_without_its_library_a_pdf_names_the_extra(save, sentcomp, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    paths = [save(name, data) for name, data in SAMPLES.items()]
    sentcomp("split", paths[0]).fails_with("a.pdf", "pip install '.[documents]'")
    outcome = sentcomp("split", *paths)
    assert outcome.out.count("We left.") == len(SAMPLES) - 1 and "[documents]" in outcome.err


EMPTY_BODY = f"<w:document {WORD_NAMESPACES}><w:body/></w:document>"
UNREADABLE = [
    ("scan.pdf", pdf(PICTURE), "scanned"),
    ("locked.pdf", pdf(drawn(TEXT), trailer=PASSWORD), "encrypted"),
    ("cut.pdf", SAMPLES["a.pdf"][:200], "cut short"),
    ("page.pdf", SAMPLES["a.html"], "not a PDF"),
    ("scan.docx", zipped({"word/document.xml": EMPTY_BODY, "word/media/1.png": ""}), "scanned"),
    ("old.doc", b"\xd0\xcf\x11\xe0" + bytes(500), "damaged"),
    ("cut.docx", SAMPLES["a.docx"][:-30], "cut short"),
    ("text.docx", TEXT.encode(), "not what its name says"),
    ("deep.docx", docx(f"<w:p>{'<w:r>' * 5000}{'</w:r>' * 5000}</w:p>"), "past a limit"),
    ("crowded.html", b"<p" + b" a" * 6000, "5,000 attributes"),
    ("crowded.docx", docx("<w:p/>" * 2_000_000), "2,000,000 XML nodes"),
    ("deep.html", b"<div>" * 6000, "nested over 5,000"),
    ("locked.epub", epub("Xq7", encrypted="book/part%200.xhtml"), "DRM"),
    ("hollow.epub", epub(None), "no chapter"),
    ("binary.html", SAMPLES["a.docx"], "binary"),
    ("locked.eml", b"Content-Type: application/pkcs7-mime\n\nXq7", "encrypted"),
    ("note.eml", TEXT.encode(), "not mail"),
    ("note.mbox", TEXT.encode(), "not a mailbox"),
    ("cut.ipynb", SAMPLES["a.ipynb"][:-9], "cut short"),
    ("list.ipynb", b"[1, 2]", "not a notebook"),
    ("cut.pdf.gz", gzip.compress(SAMPLES["a.pdf"])[:-12], "cut short"),
]


@pytest.mark.parametrize(("name", "data", "cause"), UNREADABLE, ids=[x[0] for x in UNREADABLE])
def test_an_unreadable_document_is_named_with_its_cause(name, data, cause, save, sentcomp):
    sentcomp("split", save(name, data)).fails_with(name, cause)


@pytest.mark.parametrize(
    ("name", "data", "warning"),
    [
        ("a.pdf", pdf(PICTURE, drawn(TEXT)), "1 of 2 pages have only pictures"),
        ("a.epub", epub(None, TEXT), "1 of its chapters are missing"),
        ("a.eml", eml(TEXT, attachments={"b.pdf": b"%PDF-"}), "left out 'b.pdf'"),
        (
            "a.mbox",
            mbox(b"Content-Type: application/pkcs7-mime\n\n", eml(TEXT)),
            "message 1: left out",
        ),
        ("a.pptx", pptx(None, TEXT), "slide 1 is damaged or missing"),
        ("a.eml", b"X: " + b"a;" * 10**5 + b"\n" + eml(TEXT), "a header is cut"),
    ],
    ids=["pdf", "epub", "eml", "mbox", "pptx", "header"],
)
def test_an_unreadable_part_is_named_and_the_rest_is_read(name, data, warning, save, sentcomp):
    outcome = sentcomp("split", save(name, data))
    assert "We left.\n" in outcome.out and f"{name}: {warning}" in outcome.err


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_anywhere_gives_words_or_a_named_error(name):
    rng, sound = random.Random(0), read_document(name, SAMPLES[name]).text
    outcomes = set()
    for _ in range(200):
        data = bytearray(SAMPLES[name])
        start = rng.randrange(len(data))
        data[start : start + rng.choice([1, 4, len(data)])] = rng.randbytes(rng.choice([0, 1, 4]))
        try:
            outcomes.add(read_document(name, bytes(data)).text)
        except ValueError as error:
            assert str(error).startswith(f"{name}: ") and "\n" not in str(error)
            outcomes.add(None)
    assert outcomes - {sound}


SWOLLEN = {
    "a.docx": lambda filler: docx(filler),
    "a.epub": lambda filler: epub(*[filler[: len(filler) // 40]] * 40),  # no chapter is too large
    "a.pdf": lambda filler: pdf(filler),
    "a.html.gz": lambda filler: gzip.compress(filler.encode()),
}


@pytest.mark.parametrize("name", SWOLLEN)
def test_a_file_that_swells_is_refused(name):
    data = SWOLLEN[name](" " * 129 * 2**20)
    with pytest.raises(ValueError, match=f"{name}: unpacks to over the limit of 128 MiB"):
        local_source(data, name, ReadOptions()).document()


def test_a_reader_that_crashes_spares_the_next_file():
    with pytest.raises(ValueError, match="is damaged"):
        isolated(os.abort)
    with pytest.raises(ValueError, match="limit on memory"):
        isolated(bytearray, 4 * 2**30)
    assert paragraphs("a.docx", SAMPLES["a.docx"]) == [TEXT]


def test_a_member_that_understates_its_size_is_damaged():
    data = bytearray(zipped({"word/document.xml": "<a/>" + " " * 10**6}))
    size_in_directory = data.rindex(b"PK\x01\x02") + 24
    data[size_in_directory : size_in_directory + 4] = (4).to_bytes(4, "little")
    with pytest.raises(ValueError, match="damaged"):
        read_document("a.docx", bytes(data))


def test_pdf_lines_become_paragraphs_across_hyphens_and_columns():
    left = drawn(
        "A heading",
        "",
        "The well-known ferry left the har-",
        "bour at six, and then the well-",
        "known rain came down on all of the",
    )
    right = drawn("people who stood on the open deck.", "", "A gull followed.", left=320)
    assert paragraphs("a.pdf", pdf(left + right)) == [
        "A heading",
        "The well-known ferry left the harbour at six, and then the well-known rain came down on "
        "all of the people who stood on the open deck.",
        "A gull followed.",
    ]


def test_pdf_pages_keep_their_numbers_and_a_sentence_may_cross_them():
    contents = ["", drawn("The ferry left the harbour a"), drawn("little late."), drawn("End"), ""]
    document = read_document("a.pdf", pdf(*contents))
    text, starts = document.text, document.page_starts
    pages = [text[start:end] for start, end in itertools.pairwise([*starts, len(text)])]
    assert pages == ["", "The ferry left the harbour a ", "little late.\n\n", "End\n", ""]


def test_pdf_hyphens_stay_only_between_words():
    lines = (
        "The ferry was a well-",
        "known boat, in the first para-",
        "graph of the render-",
        "ing.",
    )
    expected = "The ferry was a well-known boat, in the first paragraph of the rendering."
    assert paragraphs("a.pdf", pdf(drawn(*lines))) == [expected]


def test_a_raised_mark_in_a_pdf_stands_apart():
    content = (
        "BT /F 10 Tf 72 720 Td (It costs 80) Tj /F 6 Tf 4 Ts (13) Tj /F 10 Tf 0 Ts ( now.) Tj ET"
    )
    assert paragraphs("a.pdf", pdf(content)) == ["It costs 80 ¹³ now."]


@pytest.mark.parametrize("footer", ["Harbour report, page {}", "- {} -", "Confidential"])
def test_a_running_footer_stays_out_of_a_sentence_that_crosses_pages(footer):
    bodies = "The ferry left the harbour a", "little late, and the gulls fol-", "lowed it out."
    pages = [
        drawn("Tides", top=760) + drawn(body) + drawn(footer.format(number), top=40)
        for number, body in enumerate(bodies, 1)
    ]
    *furniture, sentence = paragraphs("a.pdf", pdf(*pages))
    assert sentence == "The ferry left the harbour a little late, and the gulls followed it out."
    assert furniture == ["Tides", footer.format(1)][: 1 if "-" in footer else 2]


def test_a_footnote_stays_out_of_a_sentence_that_crosses_pages():
    note = "BT /F 5 Tf 72 60 Td 3 Ts (1) Tj /F 8 Tf 0 Ts (Or so.) Tj ET"
    data = pdf(drawn("The ferry left the harbour a") + note, drawn("Monday early."))
    assert paragraphs("a.pdf", data) == ["¹ Or so.", "The ferry left the harbour a Monday early."]


@pytest.mark.parametrize(("turn", "angle"), [("0 1 -1 0 700 0", 90), ("0 -1 1 0 0 700", 270)])
def test_a_landscape_page_reads_like_an_upright_one(turn, angle):
    page = drawn("The ferry left the harbour a", "little late.", "", "End", top=500)
    assert paragraphs("a.pdf", pdf(f"{turn} cm {page}", page=f"/Rotate {angle}")) == paragraphs(
        "a.pdf", pdf(page)
    )


def row_by_row(*rows):
    places = (
        (720 - 12 * n, left, x)
        for n, row in enumerate(rows)
        for left, x in zip((72, 320), row, strict=True)
    )
    return pdf("".join(drawn(text, left=left, top=top) for top, left, text in places))


def test_pdf_columns_that_are_drawn_row_by_row_are_told_from_a_table():
    left = (
        "The ferry left the harbour at",
        "six, and then the rain came",
        "down on all who stood there.",
    )
    right = (
        "A gull followed them for a",
        "mile or two, and then it gave",
        "up and went back to the pier.",
    )
    text = " ".join(paragraphs("a.pdf", row_by_row(*zip(left, right, strict=True))))
    assert text == " ".join(left + right)
    signed = row_by_row(*zip(left, right, strict=True), *[("", "")] * 6, ("Signed", ""))
    assert " ".join(paragraphs("a.pdf", signed)) == f"{text} Signed"
    table = row_by_row(("Valve for the main boiler", "3.50"), ("Pump for the aft bilge", "80"))
    assert paragraphs("a.pdf", table) == [
        "Valve for the main boiler\t3.50",
        "Pump for the aft bilge\t80",
    ]


def test_hebrew_in_a_pdf_is_in_reading_order():
    letters = " ".join(f"/uni{ord(x):04X}" for x in "שלוםע")
    data = pdf(
        drawn("DBCE 12 DCBA"),
        font=f"/Encoding <</Differences [65 {letters}]>> /FirstChar 32 /Widths [{'600 ' * 40}]",
    )
    assert paragraphs("a.pdf", data) == ["שלום 12 עולם"]


@pytest.mark.parametrize("catalog", ["/AcroForm <</Fields [5 0 R]>>", ""])
def test_a_filled_in_field_follows_its_label(catalog):
    field = "<</Type/Annot /Subtype/Widget /FT/Tx /T (n) /V (Ana Okoro) /Rect [110 716 300 730]>>"
    data = pdf(drawn("Name:", "", "Signed"), catalog=catalog, page="/Annots [5 0 R]", more=[field])
    assert paragraphs("a.pdf", data) == ["Name: Ana Okoro", "Signed"]


def formatted(text, style):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


HALF = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
RUBY = f"<w:ruby><w:rt>{word_run('あめ')}</w:rt><w:rubyBase>{word_run('雨')}</w:rubyBase></w:ruby>"


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>', "5µg"),
        (formatted("m", '<w:rFonts w:ascii="Symbol"/>'), "5µg"),
        (formatted("3", '<w:vertAlign w:val="superscript"/>'), "5 ³g"),
        (f"<m:oMath>{HALF}</m:oMath>", "5 1/2 g"),
        ("<w:r><w:noBreakHyphen/></w:r>", "5-g"),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{word_run(0)}</w:sdtContent></w:sdt>", "50g"),
        (f"<w:r>{RUBY}</w:r>", "5雨g"),
    ],
)
def test_word_keeps_symbols_and_fractions(middle, expected):
    assert paragraphs("a.docx", docx(f"<w:p>{word_run(5)}{middle}{word_run('g')}</w:p>")) == [
        expected
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_old_word_keeps_symbols(encoding):
    micro, degree, arrow = ("Symbol", 0x6D), ("Symbol", 0xB0), ("Wingdings", 0xE0)
    runs = "5 ", micro, "g (0 or 1)\r20", degree, "C ", arrow, " 1 ", micro, "m"
    assert paragraphs("a.doc", doc(*runs, encoding=encoding)) == ["5 µg (0 or 1)", "20°C → 1 µm"]


def test_a_raised_mark_in_open_document_stands_apart():
    style = '<style:style style:name="T1"><style:p style:text-position="super 58%"/></style:style>'
    body = f'<!--{style}--><text:p>80<text:span text:style-name="T1">3</text:span></text:p>'
    assert paragraphs("a.odt", open_document("text", body)) == ["80 ³"]


def test_a_web_page_under_an_office_name_or_in_xhtml_is_read():
    assert paragraphs("a.xls", b"<table><tr><td>Valve<td>80</table>") == ["Valve\t80"]
    assert paragraphs("a.doc", eml(TEXT)) == ["Subject: Tides", TEXT]
    assert paragraphs("a.xhtml", b'<script src="a"/><p><![CDATA[Words]]></p>') == ["Words"]


def test_rtf_keeps_symbols():
    fonts = rb"{\fonttbl{\f0 Arial;}{\f1\ftech\fcharset2 Symbol;}}"
    body = rb"{\header Draft\par}5 {\f1\fs20 m}g \f1\'b1\f0 2, \u-3987?m, 80{\super 3}"
    assert paragraphs("a.rtf", rb"{\rtf1%s%s}" % (fonts, body)) == ["Draft", "5 µg ±2, µm, 80 ³"]


def pages_of(document):
    edges = itertools.pairwise([*document.page_starts, None])
    return [document.text[start:end].strip() for start, end in edges]


def test_slides_are_numbered():
    frame = "<draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>"
    slides = "".join(
        f'<draw:page draw:name="p">{frame.format(x)}</draw:page>' for x in ("A", "", "C")
    )
    for name, data in (
        ("a.pptx", pptx("A", "", "C")),
        ("a.odp", open_document("presentation", slides)),
    ):
        document = read_document(name, data)
        assert (document.page_unit, pages_of(document)) == ("slide", ["A", "", "C"])


def test_sheets_are_named_and_their_rows_stay_whole():
    document = read_document("a.xlsx", xlsx(Parts=[["Valve", "3.50"]], Crew=[["Ana", "", "mate"]]))
    assert (document.page_unit, document.page_names) == ("sheet", ("Parts", "Crew"))
    assert pages_of(document) == ["Parts\n\nValve\t3.50", "Crew\n\nAna\t\tmate"]
    assert read_document("a.xlsx", SAMPLES["a.xlsx"]).page_names == ("Log",)


@pytest.mark.parametrize("name", ["a.html", "a.epub"])
def test_headings_and_rows_come_without_markup(name):
    body = "<h2>Old <i>parts</i></h2><table><tr><td><p>Valve</p></td>"
    body += "<td>80<sup>3</sup></td></tr></table>"
    document = read_document(name, epub(body) if "epub" in name else body.encode())
    start, level = document.headings[-1]
    assert (document.text[start:], level) == ("Old parts\n\nValve\t80 ³\n", 2)


def test_word_gives_accepted_changes_tables_boxes_and_notes():
    box = f"<w:txbxContent>{word_paragraph('In a box')}</w:txbxContent>"
    body = f"""
        <w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>{word_run("It rai")}{word_run("ned ")}
          <w:del><w:r><w:delText>rarely</w:delText></w:r></w:del><w:ins>{word_run("often")}</w:ins>
          <w:moveFrom>{word_run("moved")}</w:moveFrom><w:r><w:instrText>PAGE</w:instrText></w:r>
          <w:r><mc:AlternateContent><mc:Choice Requires="w"><w:drawing>{box}</w:drawing>
          </mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>
          </mc:AlternateContent></w:r></w:p>
        <w:tbl><w:sdt><w:sdtContent><w:tr><w:tc>{word_paragraph("In a cell")}</w:tc></w:tr>
        </w:sdtContent></w:sdt></w:tbl>"""
    data = docx(
        body,
        footnotes=f'<w:footnote w:id="2">{word_paragraph("A note")}</w:footnote>',
        comments=f'<w:comment w:id="1">{word_paragraph("Why?")}</w:comment>',
        hdr=word_paragraph("Draft"),
        ftr=word_paragraph("Draft"),
    )
    expected = ["It rained often", "In a box", "In a cell", "A note", "Why?", "Draft"]
    assert paragraphs("a.docx", data) == expected


def test_a_book_is_read_in_the_order_of_its_spine_despite_a_scrambled_font():
    data = epub("<p>One</p>", "<script/><p><![CDATA[Two]]></p>", encrypted="book/font.otf")
    assert paragraphs("a.epub", data) == ["Tides", "Ana", "One", "Two"]


def test_a_web_page_gives_what_a_browser_shows():
    page = f"""<title>Tides</title><style>p {{}}</style><script>if (a < b) "<p>no"</script>
        <!-- no --><![if IE]><p>Fish &amp; <b>ch</b>ips,
        har&shy;bour<img src="data:image/png;base64,{BASE64}"><ul><li>One<li>Two<br>three</ul>
        <pre>a\n  b</pre><ruby>雨<rt>あめ</rt></ruby> at 3 < 4 &eacute"""
    shown = ["Tides", "Fish & chips, harbour", "One", "Two\nthree", "a\n  b", "雨 at 3 < 4 é"]
    assert paragraphs("a.html", page.encode()) == shown


@pytest.mark.parametrize(
    "between",
    [
        "<!-->",
        "<xml>",
        '<!-- <meta charset="koi8-r"> -->',
        "".join(f"<p><b id={n}>" for n in range(3000)),
    ],
    ids=["empty comment", "stray tag", "charset in a comment", "unclosed"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_odd_markup_loses_nothing(between, encoding):
    page = f'<p>one</p>{between}<meta charset="{encoding}"><p>café'.encode(encoding)
    assert paragraphs("a.html", page) == ["one", "café"]


@pytest.mark.parametrize(
    ("text", "declared", "saved_as", "flag"),
    [
        (JAPANESE, "Shift_JIS", "shift_jis", None),
        (JAPANESE, "Shift_JIS", "shift_jis", "cp1251"),
        (JAPANESE, "Shift_JIS", "utf-8", None),
        (JAPANESE, "utf-8", "utf-16", None),
        (JAPANESE, "", "euc_jp", "euc_jp"),
        (JAPANESE, "", "shift_jis", None),
        ("“Zoë”", "iso-8859-1", "cp1252", None),
        ("Zoë", "zlib", "cp1252", None),
    ],
)
def test_a_web_page_is_read_in_its_own_encoding(text, declared, saved_as, flag):
    page = f'<meta charset="{declared}"><p>{text}'.encode(saved_as)
    assert paragraphs("a.html", page, flag) == [text]


def test_mail_gives_its_headers_one_body_and_its_attachments():
    files = {"plan.docx": docx(word_paragraph("Sail at six")), "boat.jpg": b"\xff\xd8\xff"}
    data = eml("Open the HTML.", "Zoë’s café", "<p>Come <i>early</i>", files)
    assert paragraphs("a.eml", data) == [
        "Subject: Zoë’s café",
        "Come early",
        "Attachment: plan.docx",
        "Sail at six",
        "Attachment: boat.jpg",
    ]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (eml(JAPANESE, charset="iso-2022-jp"), ["Subject: Tides", JAPANESE]),
        (eml("Шёл дождь", charset="koi8-r", cte="base64"), ["Subject: Tides", "Шёл дождь"]),
        ("To: Zoë\nTo: Ana\n\nCafé".encode(), ["To: Zoë, Ana", "Café"]),
        (
            "Subject: Шёл\nContent-Type: text/plain; charset=cp1251\n\nдождь".encode("cp1251"),
            ["Subject: Шёл", "дождь"],
        ),
        (b"Content-Type: text/plain; format=flowed\r\n\r\nIt \r\nrained.", ["It rained."]),
        (b"Content-Type: message/rfc822\n\n" + eml("Sent on"), ["Subject: Tides", "Sent on"]),
        ("To: =?utf-8?q?Zo=C3=AB?= <z@x>, Åsa\n\n".encode(), ["To: Zoë <z@x>, Åsa"]),
        ("Content-Type: text/plain; charset=windows-874\n\nสวัสดี".encode("cp874"), ["สวัสดี"]),
        (b"Content-Type: text/rtf\n\n{\\rtf1 It rained.}", ["It rained."]),
        (b"Content-Type: text/markdown\n\nIt rained.", ["It rained."]),
        (b"Content-Transfer-Encoding: BASE64 \n\nSXQgcmFpbmVkLg==", ["It rained."]),
        (
            b"Content-Disposition: attachment; filename*=utf-8''a.txt; filename*0=a.txt\n\nHi",
            ["Attachment: a.txt", "Hi"],
        ),
        (
            b"Content-Type: multipart/alternative; boundary=b\n\n--b\n\nIt rained.\n--b\n"
            b"Content-Type: application/zip; name=a.zip\n\nPK\n--b--",
            ["It rained.", "Attachment: a.zip"],
        ),
        (
            b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
            + base64.encodebytes(eml("Sent on")),
            ["Subject: Tides", "Sent on"],
        ),
    ],
)
def test_mail_as_different_programs_write_it(data, expected):
    assert paragraphs("a.eml", data) == expected


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("Content-Type: application/x-pkcs7-mime; smime-type=signed-data", "opaque S/MIME"),
        ("Content-Type: application/ms-tnef; name=winmail.dat", "TNEF"),
        ("Content-Type: application/octet-stream", "its type is"),
        ("Content-Transfer-Encoding: x-gzip64", "as it stands"),
        ("Content-Transfer-Encoding: base64", "as it stands"),
    ],
)
def test_no_body_is_lost_without_a_warning(header, cause):
    (warning,) = read_document("a.eml", f"Subject: Tides\n{header}\n\nMIAGC".encode()).warnings
    assert cause in warning


def test_mail_has_fields_to_filter_on():
    data = b'From: "O, A" <Ana@x.org>\nTo: b@x.org, c@x.org\nDate: 5 Jan 2026 00:30 +0100\n\nHi'
    fields = {"from": "ana@x.org", "to": ["b@x.org", "c@x.org"], "date": "2026-01-04T23:30:00"}
    assert read_document("a.eml", data).fields == fields


def test_an_address_in_a_comment_is_not_the_sender():
    assert read_document("a.eml", b"From: a@x.org (was b@x.org)\n\nHi").fields == {
        "from": "a@x.org"
    }


def test_a_mailbox_is_never_held_whole(save):
    message = eml(TEXT, attachments={"boat.jpg": bytes(50_000)})
    path = save("a.mbox", mbox(*[message] * 100))
    read_document("a.mbox", mbox(message))  # its imports
    tracemalloc.start()
    text = local_source(path, "a.mbox", ReadOptions()).document().text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.count(TEXT) == 100 and peak < path.stat().st_size / 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_mailbox_is_cut_only_between_its_messages(line_end, encoding):
    data = mbox(eml("From here\n>From there", "One"), eml("Café", "Two", cte="base64"))
    expected = ["Subject: One", "From here\nFrom there", "Subject: Two", "Café"]
    assert paragraphs("a.mbox", data.decode().replace("\n", line_end).encode(encoding)) == expected


def test_a_notebook_gives_its_cells_and_what_they_printed():
    outputs = [
        {"text": ["10%\r", "100%\n", "\x1b[32mdone\x1b[0m\n"]},
        {"data": {"image/png": BASE64, "text/plain": ["<Figure size 640x480>"]}},
        {"data": {"text/html": "<b>A table</b>", "text/plain": "<HTML object>"}},
        {"ename": "KeyError", "evalue": "'tide'"},
    ]
    data = notebook({"source": ["# Tides\n", "High"]}, {"source": "plot()", "outputs": outputs})
    expected = ["# Tides\nHigh", "plot()", "100%\ndone", "A table", "KeyError: 'tide'"]
    assert paragraphs("a.ipynb", data) == expected
    format_2 = {"worksheets": [{"cells": [{"input": ["a = 1", "b = 2"]}]}]}
    assert paragraphs("a.ipynb", json.dumps(format_2).encode()) == ["a = 1\nb = 2"]


def test_base64_is_found_and_other_long_words_are_not():
    block = base64.encodebytes(random.Random(1).randbytes(301)).decode().strip()
    others = ["/usr/share/documents" * 9, "0123456789abcdef" * 9, "GATTACCG" * 30, "-" * 200]
    text = f"![a](data:image/png;base64,{BASE64[:24]}) {BASE64} and\n{block}\nAnna "
    text += " ".join(others)
    assert [text[start:end] for start, end in base64_spans(text)] == [BASE64[:24], BASE64, block]
