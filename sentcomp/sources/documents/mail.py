"""One e-mail: its subject, people and date, its body, and the attachments that hold words.

This uses the `email` package's older interface. The newer one is many times slower, and raises on
some broken headers.
"""

import datetime
import email.errors
import email.header
import email.utils
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from typing import Any, cast

from ...runtime.terminal import excerpt
from ..decoding import decode, marked_encoding
from ..files import ByteFile
from ..kinds import is_document
from ..limits import MAX_HEADER_CHARACTERS
from .reading import Heading, Part, Reading
from .web_page import fragment_parts

_ENCODED_WORDS = re.compile(
    r"=\?[^?\s]+\?[BQbq]\?[ ->@-~]*\?=(?:\s*=\?[^?\s]+\?[BQbq]\?[ ->@-~]*\?=)*"
)
_SOFT_BREAK = re.compile(r"(?<!^--) \r?\n(?=[^>\r\n])", re.MULTILINE)
_TEXT_SUFFIXES = (".txt", ".md", ".csv", ".log")
_SEALED = {  # they hold the body itself
    "application/pgp-encrypted": "is encrypted",
    "application/pkcs7-mime": "is encrypted or signed as opaque S/MIME",
    "application/ms-tnef": "is packed in Outlook's TNEF",
}


class _Message(Message):
    """The `email` package reads every header through `get`, so their faults are mended there."""

    def get(self, name: str, failobj: Any = None) -> Any:
        value = next((x for key, x in self.raw_items() if key.lower() == name.lower()), None)
        if value and name.lower() == "content-transfer-encoding":
            return re.split(r"[\s;(]", value.strip(' \t\r\n"'))[0].lower()
        if value and re.search(r"\*\d+\*?=", value):  # it fails on a parameter in both forms
            value = re.sub(r";\s*\w+\*=[^;]*", "", value)
        return failobj if value is None else value[:4096]  # parameters take it n² steps

    def get_content_type(self) -> str:
        kind = super().get_content_type()
        if kind.startswith("message/") and kind not in ("message/rfc822", "message/global"):
            return "text/plain"  # such as the reason for a bounce
        is_encoded = self.get("content-transfer-encoding") in ("base64", "quoted-printable")
        return "application/x-mail" if is_encoded and kind.startswith("message/") else kind


def read(file: ByteFile, reading: Reading) -> Iterator[Part]:
    data = file.read()
    data = (decode(data).encode() if marked_encoding(data) else data).lstrip()
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    message = email.message_from_bytes(data, _class=_Message)
    if not (message.keys() or message.get_unixfrom()):
        raise ValueError("has no headers, so it is not mail; to read it as text, rename it")
    reading.fields = reading.fields or _fields(_headers(message, reading))
    return _parts(message, reading)


def _parts(message: Message, reading: Reading) -> Iterator[Part]:
    """A part that cannot be read is left out, with a warning."""
    headers = _headers(message, reading)
    for name, value in headers.items():
        yield Heading(f"{name}: {value}", 1) if name == "Subject" else f"{name}: {value}"
    yield from _body(message, reading)


def _headers(message: Message, reading: Reading) -> dict[str, str]:
    if any(len(value) > MAX_HEADER_CHARACTERS for _, value in message.raw_items()):
        reading.warnings.append(f"a header is cut at {MAX_HEADER_CHARACTERS:,} characters")
    headers, charset = {}, next(filter(None, message.get_charsets()), None)
    for name in "Subject", "From", "To", "Cc", "Bcc", "Date":
        raw = ", ".join(value for key, value in message.raw_items() if key.title() == name)
        headers[name] = _header_text(raw[:MAX_HEADER_CHARACTERS], charset, reading.encoding)
    return {name: value for name, value in headers.items() if value}


def _header_text(raw: str, *charsets: str | None) -> str:
    """`charsets` are for bytes beyond ASCII, which old programs send without saying so."""

    def decoded(words: re.Match[str]) -> str:
        with suppress(email.errors.HeaderParseError, ValueError):
            pieces = email.header.decode_header(words[0])
            return "".join(decode(x, (label or "").partition("*")[0]) for x, label in pieces)
        return words[0]

    with suppress(ValueError):
        raw = raw if raw.isascii() else decode(raw.encode("utf-8", "surrogateescape"), *charsets)
    return " ".join(_ENCODED_WORDS.sub(decoded, raw).split())


def _fields(headers: dict[str, str]) -> dict[str, Any]:
    def addresses(name: str) -> list[str]:
        text = re.sub(r"\([^()]*\)", " ", headers.get(name, "").lower())  # without comments
        return re.findall(r"(?<![\w.+'=-])[\w.+'=-]++@[\w.-]+", text)

    fields = {"from": "".join(addresses("From")[-1:]), "to": list(dict.fromkeys(addresses("To")))}
    with suppress(ValueError, OverflowError):
        sent = email.utils.parsedate_to_datetime(headers.get("Date", ""))
        sent = sent.astimezone(datetime.UTC) if sent.tzinfo else sent
        fields["date"] = sent.replace(tzinfo=None).isoformat()
    return {key: x for key, x in {**fields, "subject": headers.get("Subject")}.items() if x}


def _body(part: Message, reading: Reading) -> list[Part]:
    if not part.is_multipart():
        return _leaf(part, reading)
    inner = cast(list[Message], part.get_payload())
    if part.get_content_maintype() == "message":
        return [x for each in inner for x in _parts(each, reading)]
    if part.get_content_subtype() != "alternative":
        return [x for each in inner for x in _body(each, reading)]
    # The last form is the fullest, and the plain one may only say to open it. A binary is no form.
    forms = (_body(form, reading) for form in reversed(inner) if _is_text(form))
    others = [x for each in inner if not _is_text(each) for x in _leaf(each, reading)]
    return next((form for form in forms if "".join(map(str, form)).strip()), []) + others


def _is_text(part: Message) -> bool:
    """A multipart that has no parts has lost its boundary, and is best read as it stands."""
    return bool(re.match("text/(?!calendar)|multipart/|message/", part.get_content_type()))


def _leaf(part: Message, reading: Reading) -> list[Part]:
    kind, name = part.get_content_type(), _header_text(part.get_filename() or "")
    is_shown = kind.startswith("image/") and part.get_content_disposition() != "attachment"
    parts: list[Part] = [f"Attachment: {name}"] if name and not is_shown else []
    suffix = ".eml" if kind == "application/x-mail" else mimetypes.guess_extension(kind) or ""
    names = name, f"{name or 'body'}{suffix}", f"{name or 'body'}.{part.get_content_subtype()}"
    document = next(filter(is_document, names), None)
    try:
        if cause := _SEALED.get(kind.replace("/x-", "/").replace("/vnd.", "/")):
            raise ValueError(f"it {cause}; save a plain copy from your mail program")
        if document and kind != "text/html":
            parts += reading.inner_parts(document, _payload(part, reading))
        elif _is_text(part) or kind == "text/calendar" or name.lower().endswith(_TEXT_SUFFIXES):
            text = decode(_payload(part, reading), part.get_content_charset(), reading.encoding)
            parts += fragment_parts(text) if kind == "text/html" else [_unflowed(text, part)]
        elif not name and not re.match("image/|audio/|video/|.*signature", kind):
            raise ValueError(f"its type is {excerpt(kind)}")
    except ValueError as error:
        reading.warnings.append(f"left out {excerpt(name) if name else 'a message body'}: {error}")
    return parts


def _payload(part: Message, reading: Reading) -> bytes:
    data, transfer = part.get_payload(decode=True), part.get("content-transfer-encoding", "")
    is_cut = any(isinstance(x, email.errors.InvalidBase64LengthDefect) for x in part.defects)
    if is_cut or not re.fullmatch("|[78]-?bit|binary|base64|quoted-printable|.*uue.*", transfer):
        reading.warnings.append(f"a part is read as it stands: its {excerpt(transfer)} is amiss")
    return cast(bytes, data)


def _unflowed(text: str, part: Message) -> str:
    """In `format=flowed`, a line that ends with a space goes on in the next."""
    if str(part.get_param("format")).lower() != "flowed":
        return text
    return _SOFT_BREAK.sub("" if str(part.get_param("delsp")).lower() == "yes" else " ", text)
