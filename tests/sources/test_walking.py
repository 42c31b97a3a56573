import os
import random
import subprocess

import pytest

from sentcomp.sources.globs import matcher
from sentcomp.sources.secrets import refuse_private_key
from sentcomp.sources.walking import walk

FOLDERS = ["a", "b", "docs", "Docs2", "x y"]
FILES = ["a.log", "B.LOG", "f1.txt", "fx.txt", "[x", "q ", "#c", "!d", "x.{a,b}", "x.a", "ab", "]"]
PIECES = [
    *FOLDERS * 2,
    *("*", "**", "**", "***", "*.log", "b.log", "f[[:digit:]].txt", "f[![:alpha:]].*", "[a-c]*"),
    *("[x", r"\[x", r"q\ ", "q ", r"\#c", "#c", r"\!d", "*.{a,b}", "?", "??", "[]]", "[^a]"),
    *("*a**", "*a*b*", "[z-a]b", "[[:nope:]]*", "a\\", "f[0-9x].txt  ", "[a-]b", ""),
]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    for name in "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL":
        monkeypatch.delenv(name, raising=False)
    return folder


def git(folder, *words):
    done = subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True)
    return done.stdout


def write(folder, *paths, text="words"):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def kept_by_git(folder):
    paths = set(git(folder, "ls-files", "-coz", "--exclude-standard").split("\0")[:-1])
    for nested in [path for path in paths if path.endswith("/")]:
        paths = paths - {nested} | {nested + path for path in kept_by_git(folder / nested)}
    return {path for path in paths if not path.endswith(".gitignore")}


def random_lines(rng):
    def line():
        body = "/".join(rng.choices(PIECES, k=rng.choice([1, 1, 2, 3])))
        return (
            rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + body + rng.choice(["", "", "/"])
        )

    return rng.choice(["\n", "\r\n"]).join(line() for _ in range(rng.randrange(6))) + "\n"


def test_it_ignores_what_git_does(tmp_path, home):
    rng, outcomes = random.Random(0), set()
    folders = ["", *(f"{x}/" for x in FOLDERS), "a/b/", "a/docs/", "a/b/docs/", "b/a/", "b/a/b/"]
    write(tmp_path, *(folder + name for folder in folders for name in FILES))
    git(tmp_path / "b/a", "init")
    git(tmp_path, "init")
    git(tmp_path, "add", "docs/a.log", "a/b/f1.txt", "ab")
    (home / ".gitconfig").write_text(
        '[user]\n\tname = A\n[core]\n\texcludesFile = "~/all" # mine\n'
    )
    for _ in range(int(os.environ.get("SENTCOMP_TEST_ROUNDS", 150))):
        lists = [f"{x}.gitignore" for x in ("", "a/", "a/b/", "b/a/")] + [".git/info/exclude"]
        for path in home / "all", *(tmp_path / name for name in lists):
            path.write_bytes(random_lines(rng).encode())
        git(tmp_path, "config", "core.ignorecase", rng.choice(["true", "false"]))
        expected = kept_by_git(tmp_path)
        assert set(walk(tmp_path).files) == expected
        outcomes.add(len(expected))
    assert len(outcomes) > 30


@pytest.mark.parametrize("version", ["2", "3", "4"])
def test_a_tracked_file_is_read_whatever_the_version_of_gits_index(version, tmp_path):
    added = [f"a/{'x' * size}.log" for size in (*range(1, 10), 200)] + ["b/c.log", "d.log"]
    write(tmp_path, *added, "a/other.log", "later.log")
    write(tmp_path, ".gitignore", text="*.log")
    git(tmp_path, "init")
    git(tmp_path, "add", "-f", *added)
    git(tmp_path, "update-index", "--index-version", version)
    if version != "2":
        git(tmp_path, "add", "-f", "--intent-to-add", "a/other.log")
    assert (tmp_path / ".git/index").read_bytes()[7] == int(version)
    assert set(walk(tmp_path).files) == kept_by_git(tmp_path) >= set(added)


def test_the_rules_above_a_folder_hold_unless_they_ignore_it(tmp_path):
    write(tmp_path, "docs/a.log", "docs/b.txt", "build/a.log", "build/b.txt")
    write(tmp_path, ".gitignore", text="*.log\nbuild/\n")
    assert list(walk(tmp_path / "docs").files) == ["a.log", "b.txt"]  # it is no repository yet
    git(tmp_path, "init")
    assert list(walk(tmp_path / "docs").files) == ["b.txt"]
    assert list(walk(tmp_path / "build").files) == ["a.log", "b.txt"]
    assert len(walk(tmp_path, gitignore=False).files) == 4
    assert walk(tmp_path).why_not("build/b.txt") == "ignored"


def test_a_worktree_shares_its_repositorys_excludes(tmp_path):
    git(tmp_path, "init", "main")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    git(tmp_path / "main", *author, "commit", "--allow-empty", "-m", "Start")
    git(tmp_path / "main", "worktree", "add", "../other")
    write(tmp_path, "main/.git/info/exclude", text="*.log")
    write(tmp_path, "other/a.log", "other/b.txt")
    assert list(walk(tmp_path / "other").files) == ["b.txt"]


@pytest.mark.parametrize(
    "glob", ["private", "private/", "sub/private/*", "p/sub/private", "pr*", r"sub\private\b.md"]
)
def test_a_glob_may_start_at_any_folder(glob, tmp_path):
    write(tmp_path / "p", "a.md", "sub/private/b.md")
    assert list(walk(tmp_path / "p", exclude=[glob]).files) == ["a.md"]
    assert len(walk(tmp_path / "p", exclude=[glob, "!b.md"]).files) == 2


@pytest.mark.parametrize("glob", ["[x", "a\\", "[[:nope:]]", "/", "../a", "*.{log,tmp}"])
def test_a_glob_that_could_match_nothing_is_an_error(glob):
    with pytest.raises(ValueError, match="not a glob"):
        matcher(glob)


def test_many_stars_end():
    assert not matcher("*a" * 40 + "b")("a" * 200)


def test_secrets_are_named_and_links_and_media_are_counted(tmp_path):
    secrets = ["id_rsa", "aws/credentials", "prod.env", "tls.key", "client_secret_1.json"]
    kept = ["credentials.py", "environment.md", "id_rsa.pub", "so"]
    write(tmp_path / "f", *secrets, *kept, "a.JPG", "b.mp3", ".env", "../other/c.txt")
    for name, target in {"1": "../other/c.txt", "2": "../other", "3": ".env", "4": "so"}.items():
        (tmp_path / "f" / name).symlink_to(target)
    os.mkfifo(tmp_path / "f/pipe")
    listing = walk(tmp_path / "f")
    assert list(listing.files) == kept and listing.why_not("2/c.txt") == "outside"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sentcomp.sources.walking.logger.warning", (said := []).append)
        listing.warn()
    assert all(f"{name}: may hold" in "".join(said) for name in secrets)
    assert "2 picture(s)" in said[-1] and "3 link(s)" in said[-1] and len(said) == 6


def test_a_key_is_known_by_its_content_but_a_mention_of_one_is_not():
    line = b"-----BEGIN OPENSSH PRIVATE KEY-----"
    refuse_private_key("guide.md", b"It starts with " + line + b", and is long.")
    with pytest.raises(ValueError, match="deploy: may hold a private key"):
        refuse_private_key("deploy", b'{"private_key": "' + line + b"\\n" + b"b3Bl" * 16)


def test_a_folder_that_is_too_deep_is_named_and_spares_the_rest(tmp_path):
    write(tmp_path, "a.txt", "d/" * 200 + "b.txt", "d/" * 201 + "c.txt")
    listing = walk(tmp_path)
    assert len(listing.files) == 2 and list(listing.errors) == ["d/" * 201]
