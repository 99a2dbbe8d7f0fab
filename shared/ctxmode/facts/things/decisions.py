"""What the user chose: in so many words, by pointing at an option, or by agreeing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctxmode.facts.things.options import brief, options_in, proposal_in
from ctxmode.facts.things.traits import flags, marks
from ctxmode.facts.things.wording import Sentence, Setting, Wording, topic, without, wording_of
from ctxmode.languages import detect
from ctxmode.messages import fingerprint
from ctxmode.records import Fact
from ctxmode.text.identifiers import codes
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import squash

_SENTENCE_CHARS = 240
_ANSWER_CHARS = 90
_NAMING_CHARS = 30
_QUESTION_CHARS = 70
_MOST = 6
_RECOMMENDATION_CHARS = 160
_NAME = re.compile(r"(?<=[^.!?] )[A-Z][\w.+#-]+|(?<=[\u3400-\u9fff]) ?[A-Za-z][A-Za-z\d.+#-]+")
CHOSEN, ADVISED, AGREED, TAKEN_UP = 5, 4, 3, 2


def decisions(
    blank: Fact, said: Sequence[Sentence], setting: Setting, wording: Wording
) -> list[Fact]:
    """The decisions among a message's sentences, each a copy of `blank`."""
    answer = _answer(blank, said, setting, wording) if setting.asked and said else None
    stated = [
        fact
        for fact in _stated(blank, said, setting, wording)
        if not answer or fact.span != answer.span or answer.strength < CHOSEN
    ]
    if answer and not any(fact.span == answer.span for fact in stated):
        stated.insert(0, answer)
    # "Scrap that" says nothing that the choice after it does not.
    return ([fact for fact in stated if fact.traits != ("change", "withdrawal")] or stated)[:_MOST]


def _answer(
    blank: Fact, said: Sequence[Sentence], setting: Setting, wording: Wording
) -> Fact | None:
    for sentence in said[:3] if wording.finds("decisions.offers", setting.asked) else ():
        if len(sentence.own) <= _ANSWER_CHARS and (
            fact := _pointing(blank, sentence, setting, wording)
        ):
            return fact
    first = said[0]
    if not wording.hints("answers", first.own):
        return None
    firm = wording["decisions.agreement"].match(first.own)
    assents = firm or wording["decisions.assent"].match(first.own)
    brief_reply = len(setting.asked) <= _RECOMMENDATION_CHARS
    if not assents and not (brief_reply and wording.finds("decisions.takes_up", first.own)):
        return None
    if wording.finds("decisions.objection", " ".join(sentence.own for sentence in said[:2])):
        return None
    proposal = proposal_in(setting.asked, wording)
    if not topic(proposal):
        return None
    if not firm and (not assents or len(said) + len(topic(first.own)) > 1):
        if not brief_reply or not wording.finds("decisions.recommends", proposal):
            return None
        clauses = [proposal[start:end] for start, end in wording.clauses(proposal)]
        naming = (
            c for c in clauses if wording.finds("decisions.recommends", c) and len(topic(c)) > 2
        )
        return _decision(blank, first, next(naming, proposal), TAKEN_UP, "", ["taken up", "agreed"])
    # What follows the yes is often the next question.
    start, end = next(wording.clauses(first.own))
    if len(topic(first.own)) > 2:
        first = Sentence(first.start, first.own[start:end], first.text[start:end])
    strength = ADVISED if wording.finds("decisions.advice", proposal) else AGREED
    return _decision(blank, first, proposal, strength, "", ["pointed", "agreed"])


def _pointing(blank: Fact, sentence: Sentence, setting: Setting, wording: Wording) -> Fact | None:
    own = sentence.own
    pointer = wording["decisions.pointer"].search(own)
    picks = wording.finds("decisions.picks", own)
    words = topic(own) if pointer or picks or len(own) < 25 else set()
    if not pointer and not 0 < len(words) <= 4:
        return None
    if any(wording.finds(name, own) for name in ("sentence.question", "decisions.enquiry")):
        return None
    if wording.finds("sentence.supposed", own) or (len(words) > 3 and not picks):
        return None
    options = options_in(setting.asked, wording)
    if rejections := wording.rejections(own):
        own = without(own, rejections)
        pointer, words = wording["decisions.pointer"].search(own), topic(own)
    if pointer:
        number = wording.ordinals[pointer[pointer.lastindex or 0].lower()]
        chosen = options[number - 1 : number] if number > 0 else options[-1:]
    else:
        chosen = [option for option in options if words and words <= topic(option)]
    if len(chosen) != 1 or not chosen[0]:
        return None
    question = _question(setting)
    others = {term for option in options for term in topic(option)} - topic(chosen[0])
    traits = [
        *flags(
            pointed=squash(chosen[0]) not in squash(own),
            change=wording.finds("decisions.second_thoughts", own),
        ),
        *marks("over", others - topic(question)),
    ]
    # A sentence that names its choice says enough.
    if not pointer and len(own) > _NAMING_CHARS:
        return _decision(blank, sentence, own, CHOSEN, "", [t for t in traits if t != "pointed"])
    return _decision(blank, sentence, chosen[0], CHOSEN, question, traits)


def _question(setting: Setting) -> str:
    """What the user had asked, which says what is being chosen."""
    asked = sentences(setting.said[0][-400:]) if setting.said else []
    return next((brief(text, _QUESTION_CHARS) for text in asked[::-1] if topic(text)), "")


def _stated(
    blank: Fact, said: Sequence[Sentence], setting: Setting, wording: Wording
) -> Iterator[Fact]:
    turned = False
    for sentence in said:
        own, lead = sentence.own, sentence.before
        if len(own) > _SENTENCE_CHARS or not (turned or wording.hints("decisions", own)):
            turned = False
            continue
        again = wording.finds("decisions.second_thoughts", own)
        chooses = wording.finds("decisions.choice", own)
        chooses = chooses or ((again or turned) and wording.finds("decisions.request", own))
        withdraws = wording.finds("decisions.withdrawal", own)
        change, turned = again or turned, again
        if not (chooses or withdraws):
            continue
        if wording.finds("sentence.question", own) and not wording.finds("decisions.polite", own):
            continue
        if _is_supposed(own, wording):
            continue
        earlier = wording.rejections(lead[-_SENTENCE_CHARS:])
        if chooses and not topic(own) and topic(lead) and not earlier:
            # "Going with that" chooses what the sentence before it names.
            start = max(sentence.start - len(lead) - 1, 0)
            sentence = Sentence(start, f"{lead} {own}", f"{lead} {sentence.text}")
        for part in _parts(sentence, wording):
            rejections = wording.rejections(part.text)
            chosen = without(part.text, rejections)
            rejects = {term for match in (*rejections, *earlier) for term in topic(match[1])}
            if not topic(chosen) and not rejects and not withdraws:
                continue
            subject = _subject(part.own, wording)
            offered = not subject and not change and topic(chosen) & topic(setting.asked[:1000])
            traits = [
                *marks("rejects", rejects),
                *marks("subject", subject - rejects),
                *flags(
                    change=change or withdraws or rejects,
                    withdrawal=withdraws and not chooses,
                    withdraws=withdraws and chooses,
                ),
            ]
            question = _question(setting) if offered and len(topic(chosen)) <= 2 else ""
            yield _decision(blank, part, chosen, CHOSEN if chooses else ADVISED, question, traits)


def _is_supposed(sentence: str, wording: Wording) -> bool:
    """ "It might rain, so let's stay in" is in doubt only about its reason."""
    clauses = [sentence[start:end] for start, end in wording.clauses(sentence)]
    reason = len(clauses) > 1 and wording.finds("sentence.hedge", clauses[0])
    reason = reason and not wording.finds("decisions.choice", clauses[0])
    return any(wording.finds("sentence.supposed", clause) for clause in clauses[reason:])


def _subject(words: str, wording: Wording) -> set[str]:
    """What is being decided: the cache, in "Redis for the cache"."""
    found = (form.search(words) for form in wording.each("decisions.subject").values())
    return next((subject for match in found if match and (subject := topic(match[1]))), set())


def _decided(words: str, wording: Wording) -> set[str]:
    """The subject, if the words also choose something for it."""
    subject = _subject(words, wording)
    chooses = subject and topic(without(words, wording.rejections(words))) - subject
    return subject if chooses and not wording.finds("decisions.enquiry", words) else set()


def _parts(sentence: Sentence, wording: Wording) -> Iterator[Sentence]:
    """One for each thing that a sentence decides, so that each can be reversed by itself."""
    own, start = sentence.own, 0
    for cut in wording["decisions.next"].finditer(own):
        left = own[start : cut.start()]
        before, after = (_decided(words, wording) for words in (left, own[cut.end() :]))
        if before and after and before != after:
            yield Sentence(sentence.start + start, left, sentence.text[start : cut.start()])
            start = cut.end()
    yield Sentence(sentence.start + start, own[start:], sentence.text[start:])


def _decision(
    blank: Fact, sentence: Sentence, chosen: str, strength: int, about: str, traits: list[str]
) -> Fact:
    if "change" not in traits and wording_of(detect(sentence.own)).finds(
        "decisions.tentative", sentence.own
    ):
        strength = min(strength, AGREED)
    return replace(
        blank,
        key=f"decision:{fingerprint(sentence.text + chosen)[:8]}",
        value=chosen if squash(chosen) else sentence.text.split()[0],
        kind="decision",
        quote=sentence.text,
        span=(sentence.start, sentence.start + len(sentence.own)),
        strength=strength,
        about=about,
        traits=(
            *traits,
            *marks("topic", topic(chosen)),
            *marks("topic", topic(about) - topic(chosen)),
            *marks("name", topic(" ".join(_NAME.findall(chosen)))),
            *marks("code", {squash(item.value) for item in codes(chosen)}),
        ),
    )
