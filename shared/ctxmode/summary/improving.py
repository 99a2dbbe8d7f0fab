"""Asking a model for a better summary than the extractive one, and keeping it only if it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf

from ctxmode.languages import load
from ctxmode.policy import Policy
from ctxmode.records import Entry, Place, Summary, SummaryOrigin
from ctxmode.steps import Ask, Failure, Steps
from ctxmode.summary.cues import CHARACTERS_PER_WORD, read, words
from ctxmode.summary.grounding import Source
from ctxmode.summary.items import Fields, Item, choose, worth_of
from ctxmode.summary.known import NOTHING_KNOWN, Known
from ctxmode.summary.replies import Problem, read_draft, read_list
from ctxmode.summary.sources import Line, inert, lines_of, pieces
from ctxmode.summary.tongues import name_of, tongue_of
from ctxmode.summary.verifying import Duty, agrees, completed, duties_of, missed, problems, within
from ctxmode.text.terms import squash

_FRAMING_TOKENS = 24
_SMALLEST_PIECE = 40
_FEWEST_WORDS = 20
_TOLERANCE = 1.3
_QUESTIONS = 3
_MOST_ADDED = 3
"""So many missing lines are always added. Past that, a summary has to hold half of what it must."""


class OutOfCalls(Exception):
    """The source has more pieces than there are calls left. None has been made."""


class _Refused(Exception):
    """The extractive summary stays. The argument is the note."""


def improve(
    summary: Summary,
    sources: Sequence[Entry] | Sequence[Summary],
    anchored: str,
    policy: Policy,
    count: Callable[[str], int],
    language: str,
    known: Known = NOTHING_KNOWN,
    calls: int | None = None,
) -> Steps[Summary]:
    """The summary as a model wrote it in at most `calls`, or as it is, with a note on why.

    `anchored` is the text of the facts, one a line. What they hold, the summary need not.
    """
    known = known.within(summary)
    lines = lines_of(sources, language, known)
    tongue = language
    if policy.language == "auto" and language == "en":
        tongue = tongue_of(" ".join(line.own for line in lines))
    writer = _Writer(summary, anchored, policy, count, language, tongue, known)
    try:
        fields = yield from writer.write(lines, inf if calls is None else calls)
    except _Refused as refusal:
        return replace(summary, origin="fallback", note=str(refusal))
    note = "; ".join(dict.fromkeys(writer.repairs + writer.remarks))
    origin: SummaryOrigin = "repaired" if writer.repairs else "model"
    return replace(summary, fields=fields, places={}, origin=origin, note=note)


@dataclass(slots=True)
class _Writer:
    summary: Summary
    anchored: str
    policy: Policy
    count: Callable[[str], int]
    language: str
    """Of the instructions."""
    tongue: str
    """Of the conversation, and so of the summary."""
    known: Known
    spare: float = 0
    """The calls that are left beside one for each piece."""
    repairs: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def write(self, lines: list[Line], calls: float) -> Steps[Fields]:
        if not lines:
            raise _Refused("there was no text to summarise")
        target = max(self.policy.summary_words, words(self.summary.text.replace("\n", " ")))
        window = self.policy.model_window
        reply = min(int(3 * target) + 100, window // 3)
        room = window - reply - self._advice_tokens - self._size(self._request([], target, ""))
        if room < _SMALLEST_PIECE:
            raise _Refused("the instructions leave no room for text in model_window")
        runs = pieces(lines, room, self.count)
        self.spare = calls - len(runs)
        if self.spare < 0:
            raise OutOfCalls
        duties = duties_of(self.summary, lines, self.anchored, self.known.changes, self.policy)
        share = max(target / len(runs), _FEWEST_WORDS)
        drafts = []
        for piece in runs:
            own = duties if len(runs) == 1 else within(duties, piece)
            drafts.append((yield from self._piece(piece, own, share, target)))
        fields = drafts[0] if len(drafts) == 1 else self._joined(drafts, target)
        if missing := missed(duties, _texts(fields)):
            self.repairs.append(f"it left out {len(missing)} things, which were added")
        return completed(fields, missing)

    def _piece(
        self, piece: list[Line], duties: list[Duty], share: float, most: float
    ) -> Steps[Fields]:
        length = min(share + sum(words(duty.text) for duty in duties if not duty.value), most)
        length = min(length, max(sum(words(line.text) for line in piece) / 2, _FEWEST_WORDS))
        source = Source(piece)
        found: list[Problem] = []
        quiz: list[tuple[str, str]] | None = None
        for again in (False, True):
            if again and not self._affords(1):
                raise _Refused("with no call left to repair it, " + _notes(found))
            self.repairs += (problem.note for problem in found)
            reply = yield from _ask(self._request(piece, length, self._advice(found)))
            draft = read_draft(reply, self.policy.summary_fields)
            if isinstance(draft, Problem):
                found = [draft]
                continue
            fields = source.grounded(draft.fields, self.known.changes, self.summary.start)
            found = self._too_long(draft.fields, piece, most)
            found = found or problems(_texts(draft.fields), source, self.tongue, self.policy)
            found = found or _too_little(_texts(fields), duties)
            if not found and self.policy.summary_questions and self._affords(1 + (quiz is None)):
                quiz = (yield from self._quiz(piece)) if quiz is None else quiz
                found = yield from self._examine(_texts(fields), quiz)
            if not found:
                if draft.cut_off:
                    self.repairs.append("the reply was cut off")
                if fields != draft.fields:
                    self.repairs.append("lines that its source does not bear out were dropped")
                return fields
        raise _Refused("after one repair, " + _notes(found))

    def _affords(self, calls: int) -> bool:
        enough = self.spare >= calls
        self.spare -= calls * enough
        return enough

    def _too_long(self, fields: Fields, piece: list[Line], most: float) -> list[Problem]:
        text = " ".join(_texts(fields))
        if words(text) > _TOLERANCE * most:
            return [Problem("it was longer than summary_words allows", "long")]
        if self.count(text) >= self.count(" ".join(line.text for line in piece)):
            return [Problem("it was no shorter than its source", "long")]
        return []

    def _joined(self, drafts: list[Fields], target: float) -> Fields:
        items = []
        for index, draft in enumerate(drafts):
            for name, texts in draft.items():
                for text in texts:
                    reading, size = read(text), words(text)
                    place = Place(-1, index, -1, 1 + worth_of(text, name, reading, size), "")
                    items.append(Item(text, name, reading, size, place))
        return choose(items, _TOLERANCE * target, self.policy)[0]

    def _quiz(self, piece: list[Line]) -> Steps[list[tuple[str, str]]]:
        """Questions whose answers stand in the piece."""
        source = "\n".join(map(str, piece))
        reply = yield from _ask(_chat(self._prompt("questions"), source, ""))
        given = (pair for pair in read_list(reply) if isinstance(pair, dict))
        pairs = ((str(pair.get("question", "")), str(pair.get("answer", ""))) for pair in given)
        known = squash(source)
        quiz = [(inert(q[:200]), a) for q, a in pairs if q and squash(a) and squash(a) in known]
        if not quiz:
            self.remarks.append("the model wrote no usable questions")
        return [(q, a) for q, a in quiz if squash(a) not in squash(self.anchored)][:_QUESTIONS]

    def _examine(self, said: list[str], quiz: list[tuple[str, str]]) -> Steps[list[Problem]]:
        if not quiz:
            return []
        questions = "\n".join(f"{n}. {question}" for n, (question, _) in enumerate(quiz, 1))
        request = _chat(self._prompt("answers"), "\n".join(map(inert, said)), questions)
        if self._size(request) > self.policy.model_window - self._advice_tokens:
            self.remarks.append("the questions did not fit model_window")
            return []
        answers = [*map(str, read_list((yield from _ask(request)))), *[""] * len(quiz)]
        wrong = [a for (_, a), given in zip(quiz, answers, strict=False) if not agrees(given, a)]
        if 2 * len(wrong) <= len(quiz):
            return []
        note = f"it could not answer {len(wrong)} of {len(quiz)} questions about its source"
        return [Problem(note, "keep", tuple(wrong))]

    def _request(self, piece: list[Line], length: float, advice: str) -> Ask:
        policy, meanings = self.policy, load(self.language, "summary")["model"]["fields"]
        if self.summary.level:
            task = policy.merge_prompt or self._prompt("merge")
        else:
            task = policy.summary_prompt or self._prompt("summary")
        shape = self._prompt("format").format(
            language=name_of(self.tongue),
            words=int(length),
            characters=int(length * CHARACTERS_PER_WORD),
            fields="\n".join(f'"{name}": {meanings[name]}' for name in policy.summary_fields),
        )
        # A small model does what it read last, so the request comes again after the source.
        closing = self._prompt("closing").format(
            keys=", ".join(policy.summary_fields), language=name_of(self.tongue)
        )
        return _chat(f"{task}\n{shape}", "\n".join(map(str, piece)), f"{advice}\n{closing}".strip())

    def _advice(self, found: list[Problem]) -> str:
        """What to tell the model about its last try, within the room kept for that."""
        if not found:
            return ""
        general = load(self.language, "summary")["model"]["advice"]
        for most in (24, 12, 6, 3, 1, 0):
            told = (
                self._prompt(advice).format(values="; ".join(map(inert, values[:most])))
                if values
                else general[advice].format(language=name_of(self.tongue))
                for _, advice, values in found
                if most or not values
            )
            text = self._prompt("repair").format(problems=" ".join(told))
            if self.count(text) <= self._advice_tokens:
                return text
        return ""

    @property
    def _advice_tokens(self) -> int:
        return min(self.policy.model_window // 12, 400)

    def _prompt(self, name: str) -> str:
        return str(load(self.language, "summary")["model"][name]).strip()

    def _size(self, request: Ask) -> int:
        return _FRAMING_TOKENS + sum(self.count(message["content"]) for message in request.messages)


def _texts(fields: Fields) -> list[str]:
    return [text for texts in fields.values() for text in texts]


def _notes(found: list[Problem]) -> str:
    return "; ".join(problem.note for problem in found)


def _too_little(said: list[str], duties: list[Duty]) -> list[Problem]:
    if not said:
        return [Problem("no line of it came from the speakers", "ungrounded")]
    missing = missed(duties, said)
    if len({duty.text for duty in missing}) <= _MOST_ADDED or 2 * len(missing) <= len(duties):
        return []
    wanted = tuple(duty.value or duty.text for duty in missing)
    return [
        Problem(f"it left out {len(missing)} of the {len(duties)} things to keep", "keep", wanted)
    ]


def _chat(instructions: str, source: str, closing: str) -> Ask:
    content = f"<source>\n{source}\n</source>\n{closing}".strip()
    return Ask([{"role": "system", "content": instructions}, {"role": "user", "content": content}])


def _ask(request: Ask) -> Steps[str]:
    reply = yield request
    if isinstance(reply, Failure):
        # An exception's message, after the colon, may echo the prompt.
        raise _Refused(f"the model failed: {reply.reason.partition(':')[0][:80]}")
    return str(reply)
