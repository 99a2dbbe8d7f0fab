"""The snapshot format. Changing it needs a new version, and the old ones must still be read."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from ctxmode import limits
from ctxmode.errors import InputError, SnapshotError
from ctxmode.messages import check_name, checked, moment
from ctxmode.records import FactKind, FactOrigin, Reach, SummaryOrigin

FORMAT = "ctxmode.snapshot"
VERSION = 1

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


class SavedMessage(BaseModel):
    position: Number
    branch: Annotated[int, Field(ge=0, lt=2**20)] = 0
    time: Annotated[Time, Field(min_length=1)]
    task: Name = ""
    message: Annotated[Any, AfterValidator(lambda given: None if given is None else checked(given))]
    """None where it was forgotten."""
    role: Literal["system", "user", "assistant", "tool"] | None = None
    digest: Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")] | None = None
    """Given where the message is no longer as a framework's list has it."""

    @model_validator(mode="after")
    def _known(self) -> Self:
        if self.message is None and not (self.role and self.digest):
            raise ValueError("the message is missing")
        return self


class SavedFact(BaseModel):
    recorded: Annotated[float, Field(allow_inf_nan=False)]
    key: Text
    value: Text
    kind: FactKind
    source: str
    quote: Text
    position: Number | None
    time: Time
    task: Name | None
    expires: Time | None
    span: tuple[Number, Number] = (0, 0)
    origin: FactOrigin = "mined"
    reach: Reach = "lasting"
    strength: Number = 0
    safety: bool = False
    speaker: Text | None = None
    about: Text = ""
    traits: tuple[Text, ...] = ()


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


class SavedFrame(BaseModel):
    policy: str
    start: Number
    folded: Number
    language: Literal["", "en", "zh"]
    compactions: Number
    size: Number
    turns: int


class Snapshot(BaseModel):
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

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for name in ("messages", "facts", "summaries"):
            if (found := len(getattr(self, name))) != self.counts.get(name):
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
    """From a snapshot's data, its JSON text, or the path of its file."""
    data: Any = source
    if isinstance(data, os.PathLike) or (isinstance(data, str) and "{" not in data[:100]):
        try:
            limits.check_size("The snapshot", os.stat(data).st_size, limits.SNAPSHOT_BYTES, "bytes")
            data = Path(data).read_bytes()
        except OSError as error:
            raise SnapshotError(
                f"Cannot read the snapshot {data!s:.200}: {error.strerror}."
            ) from None
    if isinstance(data, str | bytes):
        limits.check_size("The snapshot", len(data), limits.SNAPSHOT_BYTES, "bytes")
        try:
            data = json.loads(data.lstrip("\ufeff") if isinstance(data, str) else data)
        except (ValueError, RecursionError) as error:
            raise SnapshotError(f"The snapshot is cut short, or is not JSON: {error}.") from None
    if not isinstance(data, Mapping) or data.get("format") != FORMAT:
        raise SnapshotError(f'This is not a ctxmode snapshot: it lacks "format": "{FORMAT}".')
    version = data.get("version")
    if not isinstance(version, int) or version < 1:
        raise SnapshotError(f"The snapshot is damaged: {version!r:.20} is not a version number.")
    if version > VERSION:
        raise SnapshotError(
            f"The snapshot is in version {version}, from a newer ctxmode; this one reads up to "
            f"version {VERSION}. Upgrade ctxmode."
        )
    try:
        return Snapshot.model_validate(dict(data))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise SnapshotError(
            f"The snapshot is damaged{where and ' at '}{where}: {problem}."
        ) from None


def write(data: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """All or nothing, and readable by its owner only."""
    # A lone surrogate comes out as its JSON escape.
    encoded = json.dumps(data, ensure_ascii=False).encode("utf-8", "backslashreplace")
    limits.check_size("The snapshot", len(encoded), limits.SNAPSHOT_BYTES, "bytes")
    target = Path(path).expanduser().resolve()
    try:
        handle, temporary = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
        try:
            with open(handle, "wb") as file:
                file.write(encoded)
                file.flush()
                os.fsync(handle)
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the snapshot {path}: {error.strerror}.") from None
