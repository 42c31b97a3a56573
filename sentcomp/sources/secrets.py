"""Private keys and credentials, which are read only if the user names them."""

import re

_SUFFIXES = frozenset("env jks kdbx key keystore p12 pem pfx ppk tfstate tfvars".split())
_COPIES = frozenset("backup bak dev gz local old orig prod production".split())
_NAMES = re.compile(
    r"(?:^(?:id_(?:rsa|dsa|ecdsa|ed25519)[\w-]*|_?netrc|htpasswd|kubeconfig|pgpass\.conf"
    r"|(?:client_secret.*|service[-_]account.*|token)\.json)|credentials(?:\.txt)?"
    r"|(?:credentials?|secrets?|accesskeys)\.(?:json|ya?ml|toml|ini|cfg|conf|csv|xml))$"
)
PRIVATE_ADVICE = "may hold a private key or credentials, so it is left out; name it to read it"
# A key's first line, with some of the key after it: a text may mention the line itself.
_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----[^-]{0,200}?(?:[A-Za-z0-9+/]{40}|Proc-Type)")


def is_private(name: str) -> bool:
    """Whether a file's name is one that such files have, or that of a copy of one."""
    name = name.lower().rstrip("~")
    stem, _, suffix = name.rpartition(".")
    if stem and suffix in _COPIES:
        return is_private(stem)
    return bool(stem and suffix in _SUFFIXES) or bool(_NAMES.search(name))


def refuse_private_key(name: str, data: bytes) -> None:
    """Raises `ValueError` if a file starts with a key, or has one in its first 16 KiB."""
    if _KEY.search(data, 0, 2**14):
        raise ValueError(f"{name}: {PRIVATE_ADVICE}")
