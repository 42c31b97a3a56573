"""A folder and its index through random events, held against plain dicts."""

import itertools
import random
import shutil

import pytest
from index_kit import SENTENCES, contents, flip, killed, write_files

from sentcomp import Index
from sentcomp.index.store import blocks, changes, coding

NAMES = [f"{folder}{name}" for folder in ("", "x/", "y/") for name in ("a.txt", "b.htm", "t.csv")]
STEPS = 12


class World:
    """`stored` is the folder as it was last indexed, and `owed` the content that has left it."""

    def __init__(self, seed, run, home):
        self.rng, self.run, self.home, self.counter = (
            random.Random(seed),
            run,
            home,
            itertools.count(),
        )
        self.folder = write_files(home / "files", {"anchor": "Always here."})
        self.path, self.stored, self.owed = home / "a.index", {}, set()

    def fresh(self, name):
        """Content that no file has had."""
        lines = [*self.rng.sample(SENTENCES, self.rng.choice([1, 30])), f"mark{next(self.counter)}"]
        header = ["text,week"] * name.endswith(".csv")
        return "\n".join(header + [self.line(name, text) for text in lines]).encode()

    def line(self, name, text):
        if name.endswith(".csv"):
            return f"{text},{self.rng.randrange(4)}"
        return f"<p> {text}" if name.endswith(".htm") else text

    def some_file(self):
        return self.rng.choice([name for name in NAMES if (self.folder / name).exists()] or [None])

    def free_name_like(self, name):
        alike = [x for x in NAMES if x[-3:] == name[-3:] and not (self.folder / x).exists()]
        target = self.folder / self.rng.choice(alike or [name])
        target.parent.mkdir(exist_ok=True)
        return target

    def edit(self):
        name = self.rng.choice(NAMES)
        write_files(self.folder, {name: self.fresh(name)})

    def append(self):
        if name := self.some_file():
            with (self.folder / name).open("a") as file:
                file.write("\n" + self.line(name, f"mark{next(self.counter)}"))

    def delete(self):
        if name := self.some_file():
            (self.folder / name).unlink()

    def rename(self):
        if name := self.some_file():
            (self.folder / name).rename(self.free_name_like(name))

    def link(self):
        if (name := self.some_file()) and not (target := self.free_name_like(name)).exists():
            target.hardlink_to(self.folder / name)

    def rename_folder(self):
        self.index()  # so that most of it is as the index has it
        self.folder = self.folder.rename(self.home / f"files{next(self.counter)}")

    def move_index(self):
        self.index()
        (elsewhere := self.home / f"place{next(self.counter)}").mkdir()
        self.path = self.path.rename(elsewhere / "a.index")

    def kill(self):
        self.index()
        self.edit()
        killed(lambda: self.run("index", self.folder, at=self.path), self.rng.randrange(30))
        found = self.extract("--gone")
        assert self.owed <= set(found.values())
        now = contents(self.folder)
        for name, content in self.stored.items():
            assert found[f"{self.folder.name}/{name}"] in (content, now[name])
        self.index()

    def damage(self):
        """A flipped bit gives an error or the right files. Then a copy is restored."""
        self.index()
        whole, expected = self.path.read_bytes(), self.extract()
        flip(self.path, self.rng.randrange(8 * len(whole)))
        found = self.extract(may_fail=True)
        assert found.items() <= expected.items()
        self.path.write_bytes(whole)

    def extract(self, *options, may_fail=False):
        out = self.home / "out"
        shutil.rmtree(out, ignore_errors=True)
        outcome = self.run("extract", "--out", out, *options, at=self.path)
        added = ("records.jsonl", "_damaged/")
        found = {name: x for name, x in contents(out).items() if not name.startswith(added)}
        if may_fail and not outcome.code:
            assert len(found) == len(self.stored)
        assert may_fail or not outcome.code, outcome.err
        return found

    def index(self):
        outcome, now = self.run("index", self.folder, at=self.path), contents(self.folder)
        assert outcome.code == 0 and " 0 skipped" in outcome.err, outcome.err
        self.owed |= {content for name, content in self.stored.items() if name not in now}
        self.owed -= set(now.values())  # it is back, and may be edited
        self.stored = now

    def check(self):
        self.index()
        expected = {f"{self.folder.name}/{name}": content for name, content in self.stored.items()}
        assert self.extract() == expected
        assert self.owed <= set(self.extract("--gone").values())
        documents, weeks = {}, {}
        for name, content in expected.items():
            if not name.endswith(".csv"):
                documents[name] = content.decode()
                continue
            for number, row in enumerate(content.decode().split("\n")[1:], 1):
                documents[f"{name}#{number}"], week = row.split(",")
                weeks[f"{name}#{number}"] = {"week": int(week)}
        with Index(self.path) as index:
            assert {key: index[key] for key in index} == documents and len(index) == len(documents)
            assert all(index.metadata(key) == weeks.get(key, {}) for key in index)
            hits = index.search("the dog", None, candidates=0, where={"week": 3})
            assert {hit.id for hit in hits} == {x for x in weeks if weeks[x] == {"week": 3}}
            for word in (f"mark{number}" for number in range(next(self.counter))[-5:]):
                having = {key for key, text in documents.items() if word in text.split()}
                assert {hit.id for hit in index.search(word, k=None, exact=True)} == having


@pytest.mark.parametrize("seed", range(2))
def test_no_sequence_of_events_loses_a_file(seed, run, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 8)
    monkeypatch.setattr(changes, "PASSAGES_PER_WORD_LIST", 40)
    monkeypatch.setattr(coding, "PASSAGES_PER_BATCH", 16)
    world = World(seed, run, tmp_path)
    events = [*[world.edit] * 4, *[world.delete, world.rename] * 2, world.append, world.link]
    events += [world.rename_folder, world.move_index, world.kill, world.damage]
    for _ in range(STEPS):
        for event in world.rng.choices(events, k=2):
            event()
        world.check()
    assert world.owed and run("verify", at=world.path).code == 0
