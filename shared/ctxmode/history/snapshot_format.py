"""The snapshot format. Changing it needs a new version, and the old ones must still be read."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from ctxmode import limits
from ctxmode.errors import InputError, SnapshotError
from ctxmode.files import replacing
from ctxmode.ledger import Ledger
from ctxmode.messages import check_name, checked, moment
from ctxmode.records import FactKind, FactOrigin, Frame, Reach, Summary, SummaryOrigin
from ctxmode.store.decisions import TARGET, Action, Decision, body_of
from ctxmode.store.facts import FACT, Event
from ctxmode.store.session_rows import FRAME
from ctxmode.store.summaries import SUMMARY

FORMAT = "ctxmode.snapshot"
VERSION = 2

Source = Mapping[str, Any] | str | bytes | os.PathLike[str]


def _time(text: str) -> str:
    if text:
        moment(text)
    return text


def _text(text: Any) -> Any:
    if not isinstance(text, str):
        raise ValueError("it is not text")
    return text


# Pydantic's own `str` refuses the lone surrogates that a conversation may hold.
Text = Annotated[Any, AfterValidator(_text)]
Time = Annotated[str, AfterValidator(_time)]
Name = Annotated[str, AfterValidator(lambda name: name and check_name("name", name))]
Number = Annotated[int, Field(ge=0, lt=2**30)]
Seconds = Annotated[float, Field(allow_inf_nan=False)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]
Model = TypeVar("Model", bound=BaseModel)


class SavedMessage(BaseModel):
    position: Number
    branch: Annotated[int, Field(ge=0, lt=2**20)] = 0
    time: Annotated[Time, Field(min_length=1)]
    task: Name = ""
    message: Annotated[Any, AfterValidator(lambda given: None if given is None else checked(given))]
    """None where it was forgotten."""
    role: Literal["system", "user", "assistant", "tool"] | None = None
    digest: Digest | None = None
    """Given where the message is no longer as a framework's list has it."""
    audience: Name | None = None

    @model_validator(mode="after")
    def _known(self) -> Self:
        if self.message is None and not (self.role and self.digest):
            raise ValueError("the message is missing")
        return self


class _Fact(BaseModel):
    key: Text
    value: Text
    kind: FactKind
    source: str
    quote: Text
    position: Number | None
    time: Time
    task: Name | None
    expires: Time | None
    session: Name = ""
    id: Name = ""
    span: tuple[Number, Number] = (0, 0)
    origin: FactOrigin = "mined"
    reach: Reach = "lasting"
    strength: Number = 0
    safety: bool = False
    speaker: Text | None = None
    about: Text = ""
    agent: Name | None = None
    shared: Name | None = None
    traits: tuple[Text, ...] = ()

    def body(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in FACT.keys}


class SavedFact(_Fact):
    recorded: Seconds
    said: Seconds = 0.0
    taught: bool = True
    """Whether it is the user's, and not only this conversation's."""
    message: Digest | None = None

    def event(self, owner: str | None) -> Event:
        return Event(FACT.load(self.body()), self.said, self.recorded, owner, self.message)


def saved_fact(event: Event) -> dict[str, Any]:
    own = {"recorded": event.recorded, "said": event.said, "taught": event.owner is not None}
    return dict(plain(FACT.dump(event.fact) | own | {"message": event.message}))


class _Target(BaseModel):
    id: Name
    family: Name
    wording: Name
    session: Name
    position: Number | None
    message: Digest | None
    span: tuple[Number, Number]


class SavedDecision(BaseModel):
    action: Action
    id: Name
    fact: _Fact | None
    targets: list[_Target]
    version: Number
    time: Time
    said: Seconds
    recorded: Seconds
    taught: bool

    def decision(self, owner: str | None) -> Decision:
        fact = FACT.load(self.fact.body()) if self.fact else None
        targets = tuple(TARGET.load(dict(target)) for target in self.targets)
        made = self.version, self.time, self.said, self.recorded, owner
        return Decision(self.action, self.id, fact, targets, *made)


def saved_decision(decision: Decision) -> dict[str, Any]:
    own = {key: getattr(decision, key) for key in ("action", "id", "said", "recorded")}
    return dict(plain(body_of(decision) | own | {"taught": decision.owner is not None}))


def plain(value: Any) -> Any:
    """With lists for tuples, as JSON gives it back."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


class SavedSummary(BaseModel):
    level: Number
    start: Number
    end: Number
    fields: dict[str, list[Text]]
    task: Name
    first_time: Time
    last_time: Time
    origin: SummaryOrigin
    note: Text
    places: dict[str, list[tuple[int, int, int, Seconds, str]]] = {}
    version: Number = 1

    def summary(self, compact: bool) -> Summary:
        return SUMMARY.load(dict(self) | ({"origin": "received"} if compact else {}))


class SavedFrame(BaseModel):
    policy: str
    start: Number
    folded: Number
    language: Literal["", "en", "zh"]
    compactions: Number
    size: Number
    turns: int
    kept: list[Number] = []
    cuts: list[tuple[Number, Number]] = []
    ledger: Number = 0

    def frame(self) -> Frame:
        return FRAME.load(dict(self))


class Snapshot(BaseModel):
    """What version 1 lacks has a default here."""

    version: int
    session: Annotated[Name, Field(min_length=1)]
    user: Annotated[Name, Field(min_length=1)] | None
    compact: bool
    policy: dict[str, Any]
    task: Name
    length: Number
    base: Number
    extracted: Number
    frames: dict[Name, SavedFrame]
    sent: dict[Annotated[str, Field(pattern="^[0-9]{1,10}$")], str]
    counts: dict[str, int]
    messages: list[SavedMessage]
    facts: list[SavedFact]
    summaries: list[SavedSummary]
    decisions: list[SavedDecision] = []
    ledgers: dict[Name, Ledger] = {}
    facts_version: Number = 1
    vetted: bool = False

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for name in ("messages", "facts", "summaries", "decisions"):
            if (found := len(getattr(self, name))) != self.counts.get(name, 0):
                raise ValueError(f"it has {found} {name} of {self.counts.get(name)}")
        places = [(saved.branch, saved.position) for saved in self.messages]
        if places != sorted(set(places)) or any(b == 0 and p >= self.length for b, p in places):
            raise ValueError("its messages are out of order")
        ranges = {
            (s.task, s.level, s.start) for s in self.summaries if s.start < s.end <= self.length
        }
        if len(ranges) < len(self.summaries):
            raise ValueError("a summary's range does not fit the log")
        if any(not frame.start <= frame.folded <= self.length for frame in self.frames.values()):
            raise ValueError("its window does not fit the log")
        return self


def read(source: Source) -> Snapshot:
    return validated(Snapshot, source, FORMAT, "snapshot")


def validated(model: type[Model], source: Source, kind: str, what: str) -> Model:
    """From the data, its JSON text, or the path of its file."""
    data: Any = source
    if isinstance(data, os.PathLike) or (isinstance(data, str) and "{" not in data[:100]):
        try:
            limits.check_size(f"The {what}", os.stat(data).st_size, limits.SNAPSHOT_BYTES, "bytes")
            data = Path(data).read_bytes()
        except OSError as error:
            raise SnapshotError(
                f"Cannot read the {what} {data!s:.200}: {error.strerror}."
            ) from None
    if isinstance(data, str | bytes):
        limits.check_size(f"The {what}", len(data), limits.SNAPSHOT_BYTES, "bytes")
        try:
            data = json.loads(data.lstrip("\ufeff") if isinstance(data, str) else data)
        except (ValueError, RecursionError) as error:
            raise SnapshotError(f"The {what} is cut short, or is not JSON: {error}.") from None
    if not isinstance(data, Mapping) or data.get("format") != kind:
        raise SnapshotError(f'This is not a ctxmode {what}: it lacks "format": "{kind}".')
    version = data.get("version")
    if not isinstance(version, int) or version < 1:
        raise SnapshotError(f"The {what} is damaged: {version!r:.20} is not a version number.")
    if version > VERSION:
        raise SnapshotError(
            f"The {what} is in version {version}, from a newer ctxmode; this one reads up to "
            f"version {VERSION}. Upgrade ctxmode."
        )
    try:
        return model.model_validate(dict(data))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise SnapshotError(f"The {what} is damaged{where and ' at '}{where}: {problem}.") from None


def write(data: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """All or nothing, and readable by its owner only."""
    # A lone surrogate comes out as its JSON escape.
    encoded = json.dumps(data, ensure_ascii=False).encode("utf-8", "backslashreplace")
    limits.check_size("The snapshot", len(encoded), limits.SNAPSHOT_BYTES, "bytes")
    target = Path(path).expanduser().resolve()
    try:
        if target.exists() and not _is_replaceable(target, data["format"]):
            raise InputError(f"{path} holds something else than a snapshot. Give another file.")
        with replacing(target) as file:
            file.write(encoded)
    except OSError as error:
        raise InputError(f"Cannot write the snapshot {path}: {error.strerror}.") from None


def _is_replaceable(target: Path, kind: str) -> bool:
    with open(target, "rb") as file:
        start = file.read(200)
    return not start or f'"{kind}"'.encode() in start
