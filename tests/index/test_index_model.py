"""Folders and their index through random events, held against the rule of what may erase.

Every text and row has a mark of its own. After each step, all that the rule does not let go must be
in `extract --gone`, and nothing that the user erased may be there or in the file's bytes.
Set INDEX_SEEDS for a longer run.
"""

import itertools
import json
import os
import random
import re
import shutil
from typing import NamedTuple

import pytest

from sentcomp import Index
from sentcomp.index.store import blocks, changes, coding
from support.index_kit import (
    SENTENCES,
    blobs_of,
    contents,
    flip,
    interrupted,
    killed,
    leftovers,
    legible_bytes,
    rival,
    write_files,
)

NAMES = [f"{x}{y}" for x in ("", "x/") for y in ("a.txt", "b.htm", "c.log", "t.jsonl", "u.jsonl")]
SHARED = {"LICENSE": b"Permission is granted.", "NOTICE": b"All rights reserved."}
FLAGS = [
    ["--id-column", "key"],
    ["--id-column", "key"],
    ["--id-column", ""],
    ["--no-originals"],
    ["--originals"],
    ["--keep-missing"],
    ["--keep-missing"],
    ["--no-keep-missing"],
    ["--exclude", "*.log"],
    ["--exclude", ""],
    ["--encoding", "utf-8"],
    ["--no-ignore"],
    ["--stop-after", "words"],
    ["--stop-after", "meaning"],
]
STEPS = 25


def marks(*contents):
    return {mark for content in contents for mark in re.findall(rb"mark\d+x", content)}


def is_table(path):
    return str(path).endswith(".jsonl")


class Left(NamedTuple):
    """Content that has left its place, and that the index still owes."""

    path: object
    content: bytes
    is_kept: bool  # on purpose, so that it is still searchable


class World:
    """`held` is each file as it was last indexed, and `added` what a program stored."""

    def __init__(self, seed, run, top):
        self.rng, self.run, self.top = random.Random(seed), run, top
        self.counter = itertools.count()
        self.path = top / self.rng.choice(["", "cache"]) / "a.index"
        self.held, self.left, self.added, self.erased = {}, [], {}, set()
        self.keeps, self.excludes, self.with_ids, self.blobs = False, False, set(), []
        self.folders, self.stored, self.log = [], {}, []
        for _ in range(2):
            self.index(self.new_folder())

    # The disk

    def line(self, name):
        number = next(self.counter)
        text = f"{self.rng.choice(SENTENCES)} mark{number}x"
        if is_table(name):
            return json.dumps({"key": number, "text": text, "week": number % 4}) + "\n"
        return f"<p> {text}\n" if str(name).endswith(".htm") else f"{text}\n"

    def fresh(self, name):
        return "".join(self.line(name) for _ in range(self.rng.choice([1, 3, 25]))).encode()

    def new_folder(self, place=None):
        """It has the name and some of the files of the others."""
        files = {name: self.fresh(name) for name in ["a.txt", *self.rng.sample(NAMES, 2)]}
        shared = dict(list(SHARED.items())[: self.rng.choice([1, 2])])
        folder = write_files(place or self.top / f"place{next(self.counter)}/notes", files | shared)
        self.folders.append(folder)
        return folder

    def some_file(self, folder, wanted=lambda _: True):
        files = [folder / name for name in sorted(contents(folder)) if name not in SHARED]
        return self.rng.choice([x for x in files if wanted(x) and x.suffix != ".png"] or [None])

    def free_name_like(self, file):
        return file.with_name(f"name{next(self.counter)}x{file.suffix}")

    def edit(self, folder):
        name = self.rng.choice(NAMES)
        write_files(folder, {name: self.fresh(name)})

    def append(self, folder):
        if file := self.some_file(folder):
            file.write_bytes(file.read_bytes() + self.line(file).encode())

    def drop_a_line(self, folder):
        if file := self.some_file(folder):
            file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[1:]))

    def empty(self, folder):
        if file := self.some_file(folder):
            file.write_bytes(b"")

    def delete(self, folder):
        if file := self.some_file(folder):
            file.unlink()

    def rename(self, folder):
        if file := self.some_file(folder):
            file.rename(self.free_name_like(file))

    def export(self, folder):
        """A table is saved again under another name, with its rows in other places."""
        if file := self.some_file(folder, is_table):
            self.free_name_like(file).write_bytes(self.line(file).encode() + file.read_bytes())
            file.unlink()

    def spoil(self, folder):
        pictures = {f"{number}.png": b"\x89PNG\r\n\x1a\n\0" for number in range(11)}
        write_files(folder, pictures | {"letter.txt": b"\x89PNG\r\n\x1a\n\0"})

    # Steps, each of which runs a command

    def change_files(self):
        folder = self.rng.choice(self.folders)
        events = [self.edit, self.edit, self.append, self.drop_a_line, self.empty, self.delete]
        events += [self.delete, self.rename, self.export]
        for event in self.rng.choices(events, k=3):
            self.log.append(event.__name__)
            event(folder)
        self.index(folder, *self.rng.choice([[], self.rng.choice(FLAGS)]))

    def add_unreadable_files(self):
        self.spoil(folder := self.rng.choice(self.folders))
        self.index(folder)
        for file in [*folder.glob("*.png"), folder / "letter.txt"]:
            file.unlink()

    def replace_folder(self):
        """With a similar one, which is another."""
        shutil.rmtree(self.folders.pop(0))
        self.index(self.new_folder(), *self.rng.choice([[], ["--prune"]]))

    def rename_folder(self):
        folder = self.folders.pop(0)
        self.folders.append(folder.rename(folder.with_name(f"notes{next(self.counter)}")))
        self.edit(self.folders[-1])
        self.index(self.folders[-1])

    def move_index(self):
        (elsewhere := self.top / f"place{next(self.counter)}").mkdir()
        self.path = self.path.rename(elsewhere / "a.index")
        self.index(self.rng.choice(self.folders))

    def prune(self):
        folder = self.rng.choice(self.folders)
        self.delete(folder)
        if self.rng.random() < 0.5:
            self.index(folder, *self.rng.choice([[], ["--exclude", "*.log"]]))
        self.index(folder, "--prune")

    def prune_an_unmounted_folder(self):
        folder = self.rng.choice(self.folders)
        away = folder.rename(self.top / "away")
        folder.mkdir()
        if not self.keeps:
            self.command("index", folder, "--prune")
        folder.rmdir()
        away.rename(folder)

    def add(self):
        text = self.line("a.txt")
        with Index(self.path) as index:
            (key,) = index.add(text)
        self.added[key] = text.encode()
        folder = self.rng.choice(self.folders)  # whose next row has that id
        row = json.loads(self.line("t.jsonl")) | {"key": key}
        self.index(write_files(folder, {"ids.jsonl": json.dumps(row) + "\n"}), "--id-column", "key")
        (folder / "ids.jsonl").unlink()

    def remove(self):
        """Or replace through `add`. It is taken off the disk too, or it would come back."""
        gone_before = self.extract("--gone")
        with Index(self.path) as index:
            texts = {key: index[key].encode() for key in index}
            key = self.rng.choice([key for key in texts if marks(texts[key])])
            self.log.append(key)
            own, is_row = marks(texts.pop(key)), bool(index.metadata(key))
            is_replaced = self.rng.random() < 0.4
            text = self.line("a.txt") if is_replaced else ""
            try:
                index.add(text, key) if is_replaced else index.remove(key)
            except ValueError as error:
                assert "only in its original" in str(error) and "DAMAGE" in self.log
                return
            self.added.pop(key, None)
            self.added |= {key: text.encode()} if is_replaced else {}
        versions = marks(*(x for name, x in gone_before.items() if name.endswith(f"/{key}")))
        elsewhere = [
            x
            for name, x in gone_before.items()
            if not name.endswith(("/" + str(key), ".jsonl")) and name != key
        ]
        self.erased |= own - marks(*texts.values(), *([] if is_row else elsewhere))
        if is_row:
            self.without_lines(own)
        else:
            self.let_go(own | versions | marks(gone_before.get(key, b"")))
        for folder in self.folders:
            for name, content in contents(folder).items():
                if marks(content) & own:
                    lines = content.splitlines(keepends=True)
                    (folder / name).write_bytes(b"".join(x for x in lines if not marks(x) & own))
                    if not is_row:
                        (folder / name).unlink()
        name = re.search(r"name\d+x(?!\.jsonl)\.", str(key))
        assert is_replaced or not name or name[0].encode() not in legible_bytes(self.path)

    def kill(self):
        self.index(folder := self.rng.choice(self.folders))
        self.edit(folder)
        self.append(folder)
        killed(lambda: self.command("index", folder), self.rng.randrange(60))
        self.accept_any_version(folder, contents(folder))
        self.index(folder)

    def change_a_file_in_mid_run(self):
        self.index(folder := self.rng.choice(self.folders))
        files = {name: self.fresh(name) for name in ("t.jsonl", "u.jsonl", "a.txt")}
        file = write_files(folder, files) / self.rng.choice(list(files))
        longer = file.read_bytes() + self.line(file).encode()
        action = self.rng.choice([file.unlink, *[lambda: file.write_bytes(longer)] * 2])
        before = contents(folder)
        with interrupted(action, self.rng.randrange(14), file):
            outcome = self.command("index", folder)
        assert outcome.code == 0, outcome.err
        self.accept_any_version(folder, before, contents(folder))
        self.index(folder)

    def run_two_writers(self):
        name = f"twin{next(self.counter)}"  # away from the index, so that both would have this name
        first, second = (self.new_folder(self.top.parent / x / name) for x in "ab")

        def work():
            assert self.command("index", second).code == 0

        with rival(work) as start, interrupted(start, self.rng.randrange(16), first):
            assert self.command("index", first).code == 0
        for folder in (first, second):
            self.note_run(folder, "")
        del self.folders[:2]

    def remove_during_a_read(self):
        table = write_files(self.top.parent, {"stopgap.csv": "text\nA dog.\n"}) / "stopgap.csv"
        assert self.command("index", table).code == 0

        def work():
            assert self.command("remove", "stopgap.csv").code == 0

        moment = self.rng.randrange(4, 16)
        with rival(work) as start, interrupted(start, moment, self.top / "out", "BEGIN"):
            self.rng.choice([self.extract, self.verify])()

    def damage(self):
        """What only the index has may be lost to it, but never in silence, and a copy stays."""
        self.edit(folder := self.rng.choice(self.folders))
        whole = self.path.read_bytes()
        blob = self.rng.choice(blobs_of(self.path))
        piece = blob[(start := self.rng.randrange(len(blob))) : start + 12]
        flip(self.path, 8 * max(whole.find(piece), 4096) + self.rng.randrange(8))
        damaged, said = self.path.read_bytes(), ""
        for folder in self.folders:
            outcome = self.command("index", folder)
            assert outcome.code == 0, outcome.err
            self.note_run(folder, outcome.err)
            said += outcome.err
        found, copy = self.extract("--gone"), self.path.with_name("a.index.damaged")
        files = [*self.held.items(), *(x[:2] for x in self.left)]
        lost = marks(*(x for path, x in files if not self.is_in(found, path, x)))
        lost |= marks(*self.added.values()) - marks(*self.extract().values())
        if lost or self.searchable() - marks(*self.extract().values()):
            assert "no sound source" in said and copy.read_bytes() == damaged
            assert not lost & marks(*(x for y in self.folders for x in self.stored[y].values()))
            self.let_go(lost | (self.searchable() - marks(*self.extract().values())))
        copy.unlink(missing_ok=True)
        self.blobs = []

    # The rule

    def command(self, name, *arguments):
        self.log.append([name, *map(str, arguments)])
        return self.run(name, *arguments, at=self.path)

    def index(self, folder, *flags):
        shown = self.gone_marks() if "--prune" in flags else set()
        outcome = self.command("index", folder, *flags)
        assert outcome.code == 0, outcome.err
        self.keeps = "--keep-missing" in flags or (self.keeps and "--no-keep-missing" not in flags)
        self.excludes = "*.log" in flags or (self.excludes and flags != ("--exclude", ""))
        if "--id-column" in flags:
            (self.with_ids.add if "key" in flags else self.with_ids.discard)(folder)
        stored = self.note_run(folder, outcome.err)
        if "--prune" in flags:
            pruned = [x for x in self.left if folder in x.path.parents and not x.is_kept]
            visible = self.extract() if self.keeps else {}  # in which a gone file may be again
            revived = marks(*visible.values())
            pruned = [x for x in pruned if not self.is_in(visible, x.path, x.content)]
            self.left = [x for x in self.left if x not in pruned]
            elsewhere = self.owed()
            shown |= marks(*(x.content for x in pruned))  # an older export may have these rows too
            self.let_go(shown - self.searchable() - revived)
            self.erased |= marks(*(x.content for x in pruned)) - elsewhere
        with Index(self.path) as index:
            texts = {key: index[key].encode() for key in index}
        assert marks(*stored.values()) <= marks(*texts.values())
        for path, content in stored.items():
            if is_table(path) and folder in self.with_ids:
                assert {json.loads(x)["key"] for x in content.splitlines()} <= texts.keys()

    def note_run(self, folder, warnings):
        """Returns the files that it stored."""
        now = {folder / name: x for name, x in contents(folder).items() if name[-4:] != ".png"}
        skips = [line for line in warnings.splitlines() if "skipped " in line]
        skipped = {
            x
            for x in now
            if any(re.search(f"{x.relative_to(folder.parent)}[:,]", y) for y in skips)
        }
        assert all(is_table(x) or x.name == "letter.txt" for x in skipped), warnings
        stored = {
            path: content
            for path, content in now.items()
            if path not in skipped and not (self.excludes and path.suffix == ".log")
        }
        for path, content in list(self.held.items()):
            if folder in path.parents and path not in skipped and not stored.get(path) and content:
                self.left.append(Left(path, content, self.keeps and path not in now))
                del self.held[path]
        self.left = [
            x._replace(is_kept=False) if folder in x.path.parents and not self.keeps else x
            for x in self.left
        ]
        # What is back, or has moved here, may now be edited.
        back = {x for x in stored.values() if marks(x)}
        self.left = [x for x in self.left if x.content not in back]
        self.held = {path: x for path, x in self.held.items() if x not in back} | stored
        self.erased -= marks(*stored.values())
        self.stored[folder] = stored
        return stored

    def accept_any_version(self, folder, *states):
        """After a run that was disturbed, each file is as it was at some time."""
        found = self.extract("--gone")
        for name in {name for state in states for name in state}:
            versions = [self.held.get(folder / name), *(state.get(name) for state in states)]
            whole = [x for x in versions if x is not None and self.is_in(found, name, x)]
            assert whole or versions[0] is None, name
            if whole and whole[-1] != versions[0]:
                self.held[folder / name] = whole[-1]

    def let_go(self, unwanted):
        def stays(content):
            return not marks(content) & unwanted

        self.held = {path: x for path, x in self.held.items() if stays(x)}
        self.left = [x for x in self.left if stays(x.content)]
        self.added = {key: x for key, x in self.added.items() if stays(x)}

    def without_lines(self, unwanted):
        def rest(content):
            return b"".join(x for x in content.splitlines(keepends=True) if not marks(x) & unwanted)

        self.held = {path: rest(content) for path, content in self.held.items()}
        self.left = [x._replace(content=rest(x.content)) for x in self.left]

    def searchable(self):
        """The marks that pruning may never take."""
        kept = (x.content for x in self.left if x.is_kept)
        present = (x for path, x in self.held.items() if path.exists())
        return marks(*kept, *present, *self.added.values())

    def owed(self):
        return marks(*self.held.values(), *(x.content for x in self.left), *self.added.values())

    def gone_marks(self):
        return marks(*self.extract("--gone").values()) - marks(*self.extract().values())

    def is_in(self, found, name, content):
        """A table may be there as its rows. Any other file comes back byte for byte."""
        if is_table(name):
            return marks(content) <= marks(*found.values())
        return not content or content in found.values()

    def extract(self, *options):
        shutil.rmtree(out := self.top / "out", ignore_errors=True)
        outcome = self.run("extract", "--out", out, *options, at=self.path)
        assert outcome.code == 0, outcome.err
        return contents(out)

    def verify(self):
        outcome = self.command("verify")
        assert outcome.code == 0, outcome.err

    def check(self):
        found = self.extract("--gone")
        for path, content in [*self.held.items(), *(x[:2] for x in self.left)]:
            assert self.is_in(found, path, content), f"{path} is lost"
        assert self.owed() <= marks(*found.values()), "an added document is lost"
        assert self.searchable() <= marks(*self.extract().values()), "a kept file is hidden"
        for name, content in found.items():
            assert not (leaked := self.erased & marks(content)), f"{name} has the erased {leaked}"
        assert not self.erased & marks(legible_bytes(self.path)), "erased text is in the file"
        assert not leftovers(self.path, self.blobs), "an old row is in the file"
        self.blobs = blobs_of(self.path)

    def steps(self):
        usual = [self.change_files] * 9 + [self.remove] * 4 + [self.prune] * 2
        rare = [self.add_unreadable_files, self.replace_folder, self.rename_folder, self.move_index]
        rare += [self.prune_an_unmounted_folder, self.add, self.kill, self.damage]
        return [
            *usual,
            *rare,
            self.change_a_file_in_mid_run,
            self.run_two_writers,
            self.remove_during_a_read,
        ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("INDEX_SEEDS", 3))))
def test_only_the_rule_erases_and_what_it_erases_is_gone(seed, run, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_PASSAGES", 8)
    monkeypatch.setattr(changes, "PASSAGES_PER_WORD_LIST", 40)
    monkeypatch.setattr(coding, "PASSAGES_PER_BATCH", 16)
    world = World(seed, run, tmp_path / "top")
    try:
        for step in world.rng.sample(world.steps(), STEPS):
            world.log.append(step.__name__.upper())
            step()
            world.check()
        world.verify()
    except AssertionError as error:
        error.add_note("\n".join(map(str, world.log)))
        raise
    shutil.rmtree(tmp_path)
