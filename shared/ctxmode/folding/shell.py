"""Which files a shell command reads and changes, as far as its text shows."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_LONGEST = 40_000
_HEREDOC = re.compile(r"<<-?\s?(['\"]?)(\w+)\1([^\n]*)\n(.*?)(?:\n\s{0,40}\2$|\Z)", re.S | re.M)
_TOKEN = re.compile(
    r"""\d?>&\d|[\d&]?>>?|[|&;()<\n]|(?:[^\s'"|&;<>()\\]|\\.|'[^']*'|"(?:\\.|[^"\\])*+")++""", re.S
)
_FILE = re.compile(r"(?!/dev/|-)[\w~./\\@+: -]{0,300}[\w+]")
_WITH_EXTENSION = re.compile(r"[^\s*?|$]*\.[A-Za-z]\w{0,9}")
_PATCHED = re.compile(
    r"^(?:\*\*\* (?:(?:Update|Add|Delete) File|Move to): |\+\+\+ (?:b/)?)(?!/dev/)(\S+)", re.M
)
_REPORTED = re.compile(
    r"^(?:\t(?:modified|new file|deleted): +| M |[AM]  )(\S+)$|^diff --git \S+ b/(\S+)$", re.M
)
_NAME = r"""(?:(['"])([^'"\n]{1,300})\1|(\w+))"""
_WRITTEN = (
    re.compile(rf"""\bopen\({_NAME},\s*(?:mode=)?['"](?:[wax]|r\+)"""),
    re.compile(rf"\b(?:Path\()?{_NAME}\)?\.write_(?:text|bytes)\("),
    re.compile(rf"\b(?:(?:write|append)File(?:Sync)?|to_csv|to_json|savefig|save|write)\({_NAME}"),
)

_PREFIXES = frozenset({"sudo", "time", "env", "nohup", "exec", "then", "do", "!", "{"})
_READERS = frozenset({"cat", "head", "tail", "nl", "less", "more", "bat", "type", "get-content"})
_FILTERS = frozenset({"sed", "awk", "grep", "egrep", "rg", "jq"})
_LISTERS = frozenset({"ls", "dir", "find", "fd", "tree", "pwd", "wc", "sort", "uniq", "cut", "du"})
_CHANGERS = frozenset({"tee", "touch", "rm", "mv", "truncate", "set-content"})
_QUIET = frozenset({"cd", "echo", "printf", "export", "true", "xargs"})


@dataclass
class Effects:
    read: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    wrote: list[str] = field(default_factory=list)
    """The changed files whose whole text is in the command."""
    programs: list[str] = field(default_factory=list)
    """The words of each command that does more than look at files or edit them."""


def effects_of(command: str) -> Effects:
    """For one line of shell or several, with pipes and here-documents."""
    effects, command = Effects(), command[:_LONGEST]
    folder = ""
    for words, redirected in _commands(_HEREDOC.sub(r"\3", command)):
        read, changed = _files(words, effects)
        if words[:1] == ["cd"] and words[1:]:
            # An absolute folder is nearly always the project's root, from which paths are given.
            folder = "" if words[1][:1] in "/~$" else posixpath.join(folder, words[1])
        whole = [name for name, mark in redirected.items() if mark == ">" and words == ["cat"]]
        for found, names in (
            (effects.read, read),
            (effects.changed, [*changed, *redirected]),
            (effects.wrote, whole),
        ):
            files = filter(_FILE.fullmatch, names)
            found += (posixpath.normpath(posixpath.join(folder, name)) for name in files)
    if effects.programs and not effects.changed:
        effects.changed += [*patched_by(command), *written_by(command)]
    return effects


def is_file_name(name: str) -> bool:
    """Whether it has an extension, as a folder or a pattern seldom does."""
    return bool(_WITH_EXTENSION.fullmatch(name))


def patched_by(patch: str) -> list[str]:
    """The files that a diff changes."""
    return _PATCHED.findall(patch[:_LONGEST])


def reported_by(output: str) -> list[str]:
    """The files that the output of `git status` or `git diff` calls changed."""
    return [status or diff for status, diff in _REPORTED.findall(output[:_LONGEST])[:50]]


def written_by(source: str) -> list[str]:
    """The files that a program opens for writing, by name or through a variable."""
    source, found = source[:_LONGEST], []
    for pattern in _WRITTEN:
        for _, name, variable in pattern.findall(source)[:20]:
            assigned = rf"""\b{variable} ?= ?(?:[\w.]*Path\()?['"]([^'"\n]+)['"]"""
            found += re.findall(assigned, source) if variable else [name]
    return list(filter(is_file_name, found))


def _commands(line: str) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Each simple command's words, and the files that its output goes to."""
    words: list[str] = []
    redirected: dict[str, str] = {}
    tokens = iter([*_TOKEN.findall(line.replace("\\\n", " ")), ";"])
    for token in tokens:
        if token in ("|", "&", ";", "(", ")", "\n"):
            if words or redirected:
                yield words, redirected
            words, redirected = [], {}
        elif token.lstrip("012&") in (">", ">>"):
            redirected[next(tokens, "").strip("'\"")] = token
        elif words or not (token in _PREFIXES or "=" in token):
            words.append(token.strip("'\""))


def _files(words: list[str], effects: Effects) -> tuple[list[str], list[str]]:
    """What one command reads and changes. One that is not known is noted as a program."""
    program = posixpath.basename(words[0]).lower() if words else "true"
    flags = [word for word in words[1:] if word.startswith("-")]
    plain = [w for w in words[1:] if w and w[0] != "-" and not w.isdigit() and ">&" not in w]
    named = list(filter(is_file_name, plain))
    in_place = any(re.match(r"-[a-zA-Z]{0,3}i|--in-place", flag) for flag in flags)
    if program in ("sed", "perl") and in_place:
        return [], [word for word in plain[1:] if word in named] or plain[1:][-1:]
    if program in _READERS:
        return plain, []
    if program in _FILTERS:
        return [word for word in plain[1:] if word in named], []
    if program in _CHANGERS:
        return [], plain
    if program == "cp":
        return [], plain[-1:]
    if program == "git" and plain[:1] in (["checkout"], ["restore"], ["rm"], ["mv"]) and named:
        return [], named
    if program not in _LISTERS and program not in _QUIET and not program.startswith("#"):
        effects.programs += words
    return [], []
