"""Rules for raw text: one spelling for each word however it was typeset, and sentence breaks."""

import re
import unicodedata

# The version of all the rules by which a corpus's files become tokens: those here, the readers'
# and `split_paragraphs`. Raise it whenever the same file would give other tokens. A store records
# it, and is prepared again once it is out of date. Version 1 only composed accents.
TEXT_RULES = 3

BYTE_ORDER_MARK = "\ufeff"
# The scripts that put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_JOINERS = "\u200c\u200d"  # invisible, but part of a word's spelling in Persian and Indian scripts

# The marks that end a sentence in Devanagari, Arabic, Ethiopic and Chinese.
_OTHER_ENDS = "\u0964\u0965\u061f\u06d4\u1362\u3002\uff01\uff1f"
_ABBREVIATIONS = [
    "[A-Z]",
    "[A-Z][a-z]",
    "[A-Z][a-z]{2}",
    "(?:Prof|Sept|Capt)",
    "vs",
    r"[a-z]\.[a-z]",
]
_NO_ABBREVIATION = "".join(rf"(?<!\b{each}\.)" for each in _ABBREVIATIONS)
# A sentence ends at one of those marks. It also ends at . ! or ?, unless that closes an
# abbreviation or a lower-case letter follows.
SENTENCE_BREAK = re.compile(
    rf"(?<=[.!?]){_NO_ABBREVIATION}\s+(?![a-z])|(?<=[{_OTHER_ENDS}])\s*(?=\w)"
)

# Other shapes of letters: ij, long s, ligatures and Arabic's presentation forms, full-width digits
# and letters, half-width kana, and mathematical bold and italics. NFKC as a whole would go too far,
# since it takes a superscript for a digit.
_SHAPES = [(0x132, 0x133), (0x17F, 0x17F), (0xFB00, 0xFDFB), (0xFE70, 0xFEFC), (0xFF10, 0xFF19)]
_SHAPES += [(0xFF21, 0xFF3A), (0xFF41, 0xFF5A), (0xFF66, 0xFF9F), (0x1D400, 0x1D7FF)]
_PLAIN = {
    "\u2018\u2019\u201a\u201b\u02bc\uff07": "'",
    "\u201c\u201d\u201e\u201f": '"',
    "\u2010\u2011": "-",
    "\u2026": "...",
    BYTE_ORDER_MARK: " ",  # where two files were joined
    # The soft hyphen, Arabic's stretching stroke, and marks of breaks and of direction.
    "\xad\u0640\u200b\u2060": "",
    "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069": "",
}
_TABLE = {ord(mark): plain for marks, plain in _PLAIN.items() for mark in marks} | {
    code: unicodedata.normalize("NFKC", chr(code))
    for first, last in _SHAPES
    for code in range(first, last + 1)
}
_NOT_ASCII = re.compile("[^\\x00-\\x7f]+")  # all that the table can change


def to_nfc(text: str) -> str:
    """Join each letter and its accents into one character, as Unicode's form NFC does."""
    return unicodedata.normalize("NFC", text)


def fold_text(text: str) -> str:
    """Compose accents, make letters and quotation marks plain, and drop invisible characters."""
    if text.isascii():
        return text
    return to_nfc(_NOT_ASCII.sub(lambda run: run[0].translate(_TABLE), text)).strip(" ")


def is_alphabetic(word: str) -> bool:
    """Whether a word is all letters. A vowel sign, an accent or a joiner may follow a letter."""
    return word.isalpha() or (
        word[:1].isalpha()
        and all(unicodedata.category(char)[0] in "LM" or char in _JOINERS for char in word)
    )


def is_unspaced(text: str) -> bool:
    """Whether a text has a letter of a script that puts no spaces between words."""
    return not text.isascii() and bool(_UNSPACED_LETTER.search(text))


def has_words(line: str, count: int) -> bool:
    """Whether a line has at least `count` words. In an unspaced script each letter is one."""
    if len(line.split(maxsplit=count)) >= count:
        return True
    return is_unspaced(line) and len(_UNSPACED_LETTER.sub(" x ", line).split()) >= count


def find_sentence(text: str, start: int, end: int, reach: int) -> tuple[int, int]:
    """Find the bounds of the sentence that holds `text[start:end]`, without a parser.

    The search goes at most `reach` characters before `start` and after `end`.
    """
    first, last = max(0, start - reach), min(len(text), end + reach)
    for match in SENTENCE_BREAK.finditer(text, first, last):
        if match.end() <= start:
            first = match.end()
        elif match.start() >= end:
            return first, match.start()
    return first, last
