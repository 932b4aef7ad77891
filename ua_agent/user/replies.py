"""Reads what somebody typed in reply to a question."""

import re

from ua_agent.events import Answer, Question

_DELEGATED = re.compile(
    r"you (decide|choose|pick)|your (call|choice)|up to you|whatever you (think|like)( is best)?"
    r"|use your (best |own )?judge?ment"
)
_UNKNOWN = re.compile(
    r"((sorry )?(i )?(do not|don't|dont) (know|have that information)|(i'm |i am )?not sure|no idea|idk"
    r"|none of (these|those|them|the above)|irrelevant question)"
)
_HEDGE = re.compile(rf"\b({_DELEGATED.pattern}|{_UNKNOWN.pattern}|unsure|maybe|perhaps|let me (check|ask|think))\b")


def read_reply(question: Question, text: str) -> Answer:
    """Only a whole reply is ever interpreted: "2 retries" and "I don't know, so use 3" stay as they are.

    But no reply that hedges confirms the irreversible.
    """
    text = text.strip()
    plain = " ".join(text.casefold().replace("\u2019", "'").replace(",", " ").strip(".!").split())
    if not text:
        return Answer(kind="absent")
    if any(plain == option.casefold() for option in question.options):
        return Answer(text=text)
    if _DELEGATED.fullmatch(plain):
        return Answer(kind="delegated", text=text)
    if _UNKNOWN.fullmatch(plain):
        return Answer(kind="unknown", text=text)
    if question.risk == "irreversible" and _HEDGE.search(plain) and not re.match(r"(yes|no)\b(?! idea)", plain):
        return Answer(kind="unknown", text=text)
    numbered = {str(number): option for number, option in enumerate(question.options, 1)}
    if plain in numbered and takes_numbers(question):
        return Answer(text=numbered[plain])
    return Answer(text=text)


def takes_numbers(question: Question) -> bool:
    """Among options such as "3 retries" and "5 retries", a bare 2 may well mean two retries."""
    return not any(re.search(r"(?<![\w-])\d", option) for option in question.options)


def marked_options(question: Question) -> list[tuple[str, str]]:
    """Each option with its list marker, which is a number only where a reply may use it."""
    return [(f"{n}." if takes_numbers(question) else "-", option) for n, option in enumerate(question.options, 1)]
