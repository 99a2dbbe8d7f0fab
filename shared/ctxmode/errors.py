"""Every error ctxmode raises. A caller's mistake is also a `ValueError`; a run failure is not."""


class CtxModeError(Exception):
    """The base of all ctxmode errors."""


class InputError(CtxModeError, ValueError):
    """A message, file or argument cannot be used. Nothing was written."""


class LimitError(InputError):
    """Input is past one of the stated limits."""


class PolicyError(InputError):
    """A policy setting is wrong. The message names the field."""


class SnapshotError(InputError):
    """A snapshot is damaged, foreign or too new, or would overwrite a conversation."""


class BudgetError(CtxModeError):
    """A required part of the prompt does not fit."""

    def __init__(self, part: str, needed: int, budget: int, remedy: str) -> None:
        super().__init__(part, needed, budget, remedy)
        self.part = part
        self.needed = needed
        self.budget = budget
        self.remedy = remedy

    def __str__(self) -> str:
        return (
            f"Cannot fit {self.part}: {self.needed} tokens are needed and the budget is "
            f"{self.budget}. {self.remedy}"
        )


class StoreError(CtxModeError):
    """The database cannot be opened, read or written."""


class MissingExtraError(CtxModeError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra. Install it with: pip install "ctxmode[{extra}]"'
        )
