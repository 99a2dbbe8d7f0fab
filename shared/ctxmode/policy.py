"""The settings that decide what a prompt holds."""

import json
import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ctxmode.errors import PolicyError
from ctxmode.messages import fingerprint

Mode = Literal["direct", "window", "compress", "retrieve", "auto"]
SummaryField = Literal["goals", "decisions", "state", "constraints", "open", "feelings"]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, strict=True)]
Positive = Annotated[int, Field(gt=0, strict=True)]


class Policy(BaseModel):
    """How to spend a model's window. Immutable: `replace` makes a changed copy.

    Shares and compaction marks are fractions of the room that the system prompt and the tool
    definitions leave in the budget.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    window: Positive = 8192
    output_reserve: Count = 0
    """Unless given: a fifth of the window, at most 4,096."""
    tokenizer: str | Path | Callable[[str], Any] | None = None
    mode: Mode = "auto"
    language: Literal["auto", "en", "zh"] = "auto"
    timezone: str | None = None
    """The user's, such as "Pacific/Auckland". Without one, a message's own time gives the zone."""
    image_tokens: Positive = 1600
    media_tokens: Positive = 2000

    recent_share: Share = 0.30
    facts_share: Share = 0.15
    summary_share: Share = 0.20
    recall_share: Share = 0.25
    recent_turns: Count = 3

    compact_first: Share = 0.5
    compact_at: Share = 0.7
    compact_step: Share = 0.15
    compact_every: Positive | None = None

    summary_words: Annotated[int, Field(ge=20)] = 100
    summary_merge: Annotated[int, Field(ge=2)] = 4
    summary_fields: Annotated[tuple[SummaryField, ...], Field(min_length=1)] = (
        "goals",
        "decisions",
        "state",
        "constraints",
        "open",
    )
    summary_prompt: str | None = None
    merge_prompt: str | None = None
    summary_questions: bool = False
    model_window: Annotated[int, Field(ge=512)] = 4096
    model_calls: Count = 8
    model_timeout: Annotated[float, Field(gt=0)] = 30.0
    background: bool = False

    patterns: dict[str, str] = Field(default_factory=dict)
    entities: Count = 10
    extract_facts: bool = False
    extract_prompt: str | None = None
    state_protocol: bool = False
    state_every: Positive = 10

    recall_threshold: Share = 0.1
    intents: dict[str, list[str]] | Callable[[str], str | None] | None = None
    references: Count = 5
    examples: Count = 3

    tool_turns: Count = 1
    tool_fields: dict[str, list[str]] = Field(default_factory=dict)
    tool_formatters: dict[str, Callable[[str], str]] = Field(default_factory=dict)
    tool_reads: dict[str, str] = Field(default_factory=dict)
    tool_changes: dict[str, str] = Field(default_factory=dict)
    """By tool, the argument that names what it reads or changes, or "" if none does."""
    tool_keep: tuple[str, ...] = ()
    ledger_share: Share = 0.2
    """The most that an agent's ledger may take. It is not one of the shares that add up to 1."""
    overflow_retries: Count = 2

    snapshot_every: Positive | None = None
    snapshots_kept: Positive = 5
    reports_kept: Count = 10_000

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise PolicyError(_explain(error)) from None

    @field_validator("patterns")
    @classmethod
    def _compiles(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{name!r} is not a regular expression: {error}") from None
        return patterns

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r:.60} is not a zone such as "Asia/Shanghai"') from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "output_reserve" not in self.model_fields_set:
            # Written past `frozen`, and not marked as given, so that it follows a replaced window.
            self.__dict__["output_reserve"] = min(self.window // 5, 4096)
        if self.output_reserve >= self.window:
            raise ValueError(
                f"output_reserve: {self.output_reserve} leaves nothing of a window of {self.window}"
            )
        total = self.recent_share + self.facts_share + self.summary_share + self.recall_share
        if total > 1.000001:
            raise ValueError(
                "recent_share, facts_share, summary_share and recall_share add up to "
                f"{total:.2f}; the most is 1"
            )
        return self

    @property
    def budget(self) -> int:
        """The most tokens a prompt may have."""
        return self.window - self.output_reserve

    @property
    def summarises(self) -> bool:
        return self.mode in ("compress", "auto") and self.summary_share > 0

    @property
    def recalls(self) -> bool:
        return self.mode in ("retrieve", "auto") and self.recall_share > 0

    def replace(self, **changes: Any) -> "Policy":
        """A validated copy with some settings changed."""
        return Policy(**{name: getattr(self, name) for name in self.model_fields_set} | changes)

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Policy":
        """Start from support, companion, planning, knowledge, agent or small-model."""
        presets = tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))
        if not isinstance(name, str) or name not in presets:
            raise PolicyError(f"preset: {name!r} is not one of {', '.join(presets)}.")
        settings = presets[name]
        if "window" in changes:
            settings.pop("output_reserve", None)
        return cls(**settings | changes)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Policy":
        """Read settings from a TOML file. Its `preset` key names a preset to start from."""
        try:
            settings = tomllib.loads(Path(path).read_text("utf-8-sig"))
            preset = settings.pop("preset", None)
            return cls(**settings) if preset is None else cls.preset(preset, **settings)
        except UnicodeDecodeError:
            raise PolicyError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except (OSError, tomllib.TOMLDecodeError, PolicyError) as error:
            raise PolicyError(f"{path}: {error}") from None


_PLACING_THE_WINDOW = (
    *("window", "output_reserve", "tokenizer", "mode", "language"),
    *("recent_share", "summary_share", "recall_share", "recent_turns", "tool_turns"),
    *("compact_first", "compact_at", "compact_step", "compact_every", "tool_keep", "ledger_share"),
)


def policy_key(policy: Policy) -> str:
    """A fingerprint of the settings that decide where the recent turns begin.

    The window on the log is placed afresh when it changes, so it is the same in every process.
    """
    settings = [getattr(policy, name) for name in _PLACING_THE_WINDOW]
    return fingerprint(json.dumps(settings, default=_stable_name))


def settings_of(policy: Policy) -> dict[str, Any]:
    """The settings that were given, as JSON. Those that are functions cannot be kept."""
    kept = {
        name: value
        for name, value in policy
        if name in policy.model_fields_set and not callable(value) and name != "tool_formatters"
    }
    return dict(json.loads(json.dumps(kept, default=str)))


def _stable_name(value: object) -> str:
    if isinstance(value, Path):
        return str(value)
    return getattr(value, "__qualname__", type(value).__qualname__)


def _explain(error: ValidationError) -> str:
    problems: dict[str, str] = {}
    for problem in error.errors():
        name = str(problem["loc"][0]) if problem["loc"] else ""
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            reason = "there is no such setting"
        elif problem["type"] != "value_error":
            reason += f" (got {problem['input']!r:.60})"
        problems.setdefault(name, f"{name}: {reason}" if name else reason)
    return "; ".join(problems.values()) + "."
