"""The arc-standard transition system, its oracle and its greedy CPU decoder, compiled by Numba.

Any number of sentences lie end to end in flat arrays. With N tokens, the index N stands for "no
token", and every link from it leads back to it. There is no ROOT on the stack: the last word left
there is the root, so a parse is always a single tree. A move is SHIFT, or 1 + 2l for a left arc
with the label l, or 2 + 2l for a right arc.

All of the parser's compiled code is in this file, since Numba's cache notices changes only to the
file that defines a function. That cache also names the class `HiddenTerms`, and fails to load
without it, so rename this file too if you rename or move that class.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

SHIFT = 0
# A configuration's features are the words and tags of 18 tokens, and the last 12 tokens' labels.
FEATURE_TOKENS = 18
FEATURE_CHILDREN = 12

# The rows of `links`, which give each token's outermost children and the token below it on the
# stack. So the stack is a linked list.
LINK_ROWS = 5
BELOW, LEFT, SECOND_LEFT, RIGHT, SECOND_RIGHT = range(LINK_ROWS)

_GROUP_SENTENCES = 32  # that move in step, so that their scores are one matrix product
_CACHED_TERMS = 2**12  # of rare words, each in a row that its word and its feature decide


@njit(cache=True)
def make_links(size: int) -> np.ndarray:
    """Make the links of `size` tokens that have no children yet and are not on the stack."""
    return np.full((LINK_ROWS, size + 1), size, np.int32)


@njit(cache=True)
def find_feature_tokens(
    links: np.ndarray, top: int, front: int, end: int, found: np.ndarray
) -> None:
    """Write a configuration's feature tokens into `found` (Chen and Manning, section 3.1).

    They are the stack's top three and the buffer's first three. Then come six for each of the
    stack's top two: its two outermost children on each side, and its outermost grandchildren. The
    buffer runs from `front` to `end`.
    """
    no_token = links.shape[1] - 1
    found[0] = top
    found[1] = links[BELOW, top]
    found[2] = links[BELOW, found[1]]
    for ahead in range(3):
        found[3 + ahead] = front + ahead if front + ahead < end else no_token
    for depth in range(2):
        first = 6 + 6 * depth
        for row in range(4):
            found[first + row] = links[LEFT + row, found[depth]]
        found[first + 4] = links[LEFT, found[first]]
        found[first + 5] = links[RIGHT, found[first + 2]]


@njit(cache=True)
def apply_move(
    move: int, links: np.ndarray, heads: np.ndarray, labels: np.ndarray, top: int, front: int
) -> tuple[int, int]:
    """Make a move in place, and return the new top of the stack and front of the buffer."""
    if move == SHIFT:
        links[BELOW, front] = top
        return front, front + 1
    second = links[BELOW, top]
    if move % 2:
        head, child, side = top, second, LEFT
    else:
        head, child, side = second, top, RIGHT
    heads[child] = head
    labels[child] = (move - 1) // 2
    links[side + 1, head] = links[side, head]  # the outermost child so far becomes the second
    links[side, head] = child
    links[BELOW, head] = links[BELOW, second]
    return head, front


@njit(cache=True)
def run_oracle(starts: np.ndarray, heads: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Find the moves that build some projective trees.

    Returns the feature tokens and the right move of each configuration with two or more tokens on
    the stack. In any other, SHIFT is the only move.
    """
    size = len(heads)
    seen = np.empty((2 * size, FEATURE_TOKENS), np.int32)
    moves = np.empty(2 * size, np.int64)
    links = make_links(size)
    missing_children = np.bincount(heads, minlength=size) - (heads == np.arange(size))
    heads, labels = heads.copy(), labels.copy()
    count = 0
    for sentence in range(len(starts) - 1):
        top = size
        front, end = starts[sentence], starts[sentence + 1]
        for _ in range(2 * (end - front) - 1):  # each token is shifted, and all but one attached
            move = SHIFT
            second = links[BELOW, top]
            if second != size:
                if heads[second] == top:
                    move = 1 + 2 * labels[second]
                    missing_children[top] -= 1
                elif heads[top] == second and not missing_children[top]:
                    move = 2 + 2 * labels[top]
                    missing_children[second] -= 1
                find_feature_tokens(links, top, front, end, seen[count])
                moves[count] = move
                count += 1
            top, front = apply_move(move, links, heads, labels, top, front)
    return seen[:count], moves[:count]


@njit(cache=True)
def make_projective(starts: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Lift arcs until every tree is projective (Nivre and Nilsson 2005), and return the new heads.

    Each step moves the shortest non-projective arc up to its head's own head. Labels stay.
    """
    heads = heads.copy()
    for sentence in range(len(starts) - 1):
        while True:
            lifted, shortest = -1, len(heads)
            for token in range(starts[sentence], starts[sentence + 1]):
                if abs(heads[token] - token) < shortest and _is_non_projective(heads, token):
                    lifted, shortest = token, abs(heads[token] - token)
            if lifted < 0:
                break
            heads[lifted] = heads[heads[lifted]]
    return heads


@njit(cache=True)
def _is_non_projective(heads: np.ndarray, token: int) -> bool:
    """Whether the arc to a token spans a word that is outside its head's subtree."""
    head = heads[token]
    for between in range(min(head, token) + 1, max(head, token)):
        while between != head and heads[between] != between:
            between = heads[between]
        if between != head:
            return True
    return False


class HiddenTerms(NamedTuple):
    """The parser's network, with what each value of each feature adds to the hidden layer.

    Half of all features have no token. So the bias holds the terms of that case, and the other
    terms are differences from it. `MoveScorer.precompute` makes these.
    """

    words: np.ndarray  # (frequent words, features, hidden)
    tags: np.ndarray  # (tags, features, hidden)
    labels: np.ndarray  # (labels, features, hidden)
    word_weights: np.ndarray  # (features, dim, hidden), from which a rare word's term is computed
    bias: np.ndarray
    output: np.ndarray  # (moves, hidden)
    output_bias: np.ndarray


@njit(cache=True, nogil=True, fastmath=True)
def decode_on_cpu(
    terms: HiddenTerms,
    ids: np.ndarray,
    vectors: np.ndarray,
    words: np.ndarray,
    tags: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Parse greedily, and return each token's head and label.

    A root is its own head, and has the label of no token.

    Args:
        terms: The precomputed network.
        ids: The lexicon's id of each distinct word, and last that of no token.
        vectors: Those words' embeddings.
        words: For each token and last for no token, an index into `ids` and `vectors`.
        tags: Those tokens' tags.
        starts: Where each sentence starts, and then the number of tokens.
    """
    size = len(words) - 1
    links = make_links(size)
    heads = np.arange(size + 1)
    labels = np.full(size + 1, len(terms.labels) - 1)
    tops = np.full(len(starts), size)
    fronts = starts.copy()

    units = len(terms.bias)
    seen = np.empty(FEATURE_TOKENS, np.int32)
    hidden = np.empty((_GROUP_SENTENCES, units), np.float32)
    choosing = np.empty(_GROUP_SENTENCES, np.int64)  # the sentence of each row of `hidden`
    cached_terms = np.empty((_CACHED_TERMS, units), np.float32)
    cached_keys = np.full(_CACHED_TERMS, -1)
    features = ids, vectors - vectors[-1], words, tags, labels

    for group in range(0, len(starts) - 1, _GROUP_SENTENCES):
        while True:
            count = 0
            for i in range(group, min(group + _GROUP_SENTENCES, len(starts) - 1)):
                while links[BELOW, tops[i]] == size and fronts[i] < starts[i + 1]:  # no choice
                    tops[i], fronts[i] = apply_move(SHIFT, links, heads, labels, tops[i], fronts[i])
                if links[BELOW, tops[i]] != size:
                    find_feature_tokens(links, tops[i], fronts[i], starts[i + 1], seen)
                    _compute_hidden(hidden[count], terms, seen, features, cached_terms, cached_keys)
                    choosing[count] = i
                    count += 1
            if not count:
                break
            scores = hidden[:count] @ terms.output.T + terms.output_bias
            for row, i in enumerate(choosing[:count]):
                first_legal = SHIFT if fronts[i] < starts[i + 1] else SHIFT + 1
                move = first_legal + scores[row, first_legal:].argmax()
                tops[i], fronts[i] = apply_move(move, links, heads, labels, tops[i], fronts[i])
    return heads[:size], labels[:size]


@njit(cache=True, fastmath=True)
def _compute_hidden(
    hidden: np.ndarray,
    terms: HiddenTerms,
    seen: np.ndarray,
    features: tuple[np.ndarray, ...],
    cached_terms: np.ndarray,
    cached_keys: np.ndarray,
) -> None:
    """Write the hidden layer for the feature tokens in `seen` into `hidden`.

    `cached_keys` says which rare word and feature each row of `cached_terms` is for.
    """
    ids, vectors, words, tags, labels = features
    word_terms, tag_terms, label_terms = terms.words, terms.tags, terms.labels
    units = len(hidden)
    for unit in range(units):
        hidden[unit] = terms.bias[unit]
    for feature in range(FEATURE_TOKENS):
        token = seen[feature]
        if token == len(words) - 1:
            continue
        word, tag, label = words[token], tags[token], labels[token]
        word_id = ids[word]
        if word_id < len(word_terms):
            for unit in range(units):
                hidden[unit] += word_terms[word_id, feature, unit] + tag_terms[tag, feature, unit]
        else:
            key = word * FEATURE_TOKENS + feature
            row = key % len(cached_keys)
            if cached_keys[row] != key:
                cached_keys[row] = key
                _multiply(cached_terms[row], vectors[word], terms.word_weights[feature])
            for unit in range(units):
                hidden[unit] += cached_terms[row, unit] + tag_terms[tag, feature, unit]
        child = feature - (FEATURE_TOKENS - FEATURE_CHILDREN)
        if child >= 0:
            for unit in range(units):
                hidden[unit] += label_terms[label, child, unit]
    for unit in range(units):
        hidden[unit] *= hidden[unit] * hidden[unit]


@njit(cache=True, fastmath=True)
def _multiply(out: np.ndarray, vector: np.ndarray, matrix: np.ndarray) -> None:
    """Compute out = vector @ matrix, four rows at a time."""
    out[:] = 0
    in_fours = len(vector) - len(vector) % 4
    for i in range(0, in_fours, 4):
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(len(out)):
            out[j] += (
                a * matrix[i, j]
                + b * matrix[i + 1, j]
                + c * matrix[i + 2, j]
                + d * matrix[i + 3, j]
            )
    for i in range(in_fours, len(vector)):
        for j in range(len(out)):
            out[j] += vector[i] * matrix[i, j]
