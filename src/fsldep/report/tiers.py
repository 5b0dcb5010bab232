"""Methods are ranked only against those that draw on the same things."""

from typing import NamedTuple


class Tier(NamedTuple):
    name: str
    title: str
    line: str  # Matplotlib's styles
    hatch: str | None


TIERS = {  # by whether a method reads spelling, and whether it uses a language model
    (False, False): Tier("context", "Context only", "-", None),
    (False, True): Tier("language_model", "With a language model", "-.", ".."),
    (True, False): Tier("spelling", "With spelling", "--", "//"),
    (True, True): Tier("both", "With spelling and a language model", ":", "xx"),
}
