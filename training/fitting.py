"""Fits the two halves of the sentence model, and the head for the embedder."""

from collections import Counter

import numpy as np
from asides import asides
from background import background
from corpus import KINDS, targets, without_accounts
from scipy import optimize, sparse

from ctxmode.facts.classifier import WIDTH, cells_of, inputs_of, softmax
from ctxmode.facts.lexicon import BUCKETS, lexicon

# Tuned on voices held out of the training data.
FILTERS, TRAINED, EPOCHS, BATCH, RATE, DECAY = 288, 32, 13, 64, 5e-3, 0.05
WORD_DROPOUT, INPUT_DROPOUT, POOLED_DROPOUT, CONTEXT_DROPOUT = 0.05, 0.1, 0.3, 0.3
LEAST_COMMON = 12
MEMBERS = 2
STRANGERS = 0.12
"""How often a message is joined to an unrelated one, as real messages mix their topics."""
RUNS_PENALTY, HEAD_PENALTY = 0.03, 0.15


def loss_and_gradient(logits, wanted):
    """Cross-entropy of the kinds and of the slots. Any of a row's wanted classes is right."""
    loss, parts = 0.0, []
    for scores, marks in zip(np.hsplit(logits, [KINDS]), np.hsplit(wanted, [KINDS]), strict=True):
        odds, labelled = softmax(scores), marks.any(axis=1, keepdims=True)
        right = (odds * marks).sum(axis=1, keepdims=True) + 1e-12
        loss -= float((np.log(right) * labelled).sum())
        parts.append((odds - odds * marks / right) * labelled)
    return loss, np.hstack(parts)


def logistic(features, wanted, penalty, steps):
    shape = features.shape[1] + 1, wanted.shape[1]

    def objective(flat):
        weights, bias = flat.reshape(shape)[:-1], flat.reshape(shape)[-1]
        loss, slope = loss_and_gradient(features @ weights + bias, wanted)
        gradient = np.vstack([features.T @ slope + penalty * weights, slope.sum(axis=0)])
        return loss + penalty / 2 * (weights**2).sum(), gradient.ravel()

    options = {"maxiter": steps, "maxcor": 5}
    start = np.zeros(shape).ravel()
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return best.x.reshape(shape)[:-1], best.x.reshape(shape)[-1]


def fit_runs(sentences):
    runs = [lexicon().runs(sentence.words.words) for sentence in sentences]
    values = np.concatenate([np.full(len(found), len(found) ** -0.5) for found in runs])
    bounds = np.cumsum([0, *map(len, runs)])
    features = sparse.csr_array((values, np.concatenate(runs), bounds), (len(runs), BUCKETS))
    seen = np.flatnonzero(np.bincount(features.indices, minlength=BUCKETS) > 1)
    fitted, bias = logistic(features[:, seen], targets(sentences), RUNS_PENALTY, 60)
    weights = np.zeros((BUCKETS, len(bias)), np.int8)
    scale = np.abs(fitted).max() / 63
    weights[seen] = np.round(fitted / scale)
    return {"runs": weights, "runs_scale": np.float32(scale), "runs_bias": bias.astype(np.float32)}


def fit_convolution(messages, common, seed):
    random = np.random.default_rng(seed)
    size, outputs = (
        lexicon().vectors.shape[1] + TRAINED + 2,
        targets(messages[0].sentences).shape[1],
    )
    shapes = {
        "trained": ((len(common) + 2, TRAINED), 0.1),
        "filters": ((WIDTH * size, FILTERS), 0.04),
        "filters_bias": (FILTERS, 0),
        "own": ((FILTERS, outputs), 0.03),
        "before": ((FILTERS, outputs), 0),
        "after": ((FILTERS, outputs), 0),
        "bias": (outputs, 0),
    }
    weights = {
        n: random.normal(0, sd, shape).astype(np.float32) for n, (shape, sd) in shapes.items()
    }
    moments = {name: np.zeros((2, *array.shape), np.float32) for name, array in weights.items()}
    order = np.concatenate([random.permutation(len(messages)) for _ in range(EPOCHS)])
    steps = len(order) // BATCH
    for step in range(steps):
        chosen = [messages[number] for number in order[step * BATCH : (step + 1) * BATCH]]
        rate = RATE * min((step + 1) / 50, 1 - step / steps)
        for name, gradient in _gradients(weights, chosen, common, random).items():
            mean, square = moments[name]  # AdamW
            mean += 0.1 * (gradient - mean)
            square += max(0.01, 1 / (step + 1)) * (gradient * gradient - square)
            weights[name] -= rate * (mean / (np.sqrt(square) + 1e-6) + DECAY * weights[name])
    return weights


def _end_to_end(sentences, common):
    """Their cells, with one set of gaps between two, and where each one's windows start."""
    cells, starts = [], []
    for sentence in sentences:
        del cells[1 - WIDTH :]
        starts.append(len(cells))
        cells += cells_of(sentence.words, common)
    return np.array(cells), starts


def _gradients(weights, messages, common, random):
    def kept(shape, dropout):
        return (random.random(shape, np.float32) >= dropout).astype(np.float32)

    sentences = [sentence for message in messages for sentence in message.sentences]
    cells, starts = _end_to_end(sentences, common)
    inputs = inputs_of(cells, weights["trained"])
    mask = kept(inputs.shape, INPUT_DROPOUT) * kept((len(inputs), 1), WORD_DROPOUT)
    mask /= (1 - INPUT_DROPOUT) * (1 - WORD_DROPOUT)
    inputs *= mask
    windows = np.hstack([inputs[at : len(inputs) - WIDTH + 1 + at] for at in range(WIDTH)])
    found = windows @ weights["filters"]
    spans = zip(starts, [*starts[1:], len(found)], strict=True)
    places = np.array([start + found[start:end].argmax(axis=0) for start, end in spans])
    peaks = np.take_along_axis(found, places, axis=0) + weights["filters_bias"]
    active = (peaks > 0) * kept(peaks.shape, POOLED_DROPOUT) / (1 - POOLED_DROPOUT)
    pooled = peaks * active
    follows = np.array([[n > 0] for m in messages for n in range(len(m.sentences))], np.float32)[1:]
    follows = np.maximum(follows, 1 - kept(follows.shape, STRANGERS))
    follows *= kept(follows.shape, CONTEXT_DROPOUT)

    logits = pooled @ weights["own"] + weights["bias"]
    logits[1:] += follows * (pooled[:-1] @ weights["before"])
    logits[:-1] += follows * (pooled[1:] @ weights["after"])
    slope = loss_and_gradient(logits, targets(sentences))[1] / len(sentences)

    back = slope @ weights["own"].T
    back[:-1] += (follows * slope[1:]) @ weights["before"].T
    back[1:] += (follows * slope[:-1]) @ weights["after"].T
    back *= active
    spread = np.zeros_like(found)
    np.put_along_axis(spread, places, back, axis=0)
    trained, columns = np.zeros_like(weights["trained"]), slice(-TRAINED - 2, -2)
    for at, filters in enumerate(np.split(weights["filters"], WIDTH)):
        rows = slice(at, at + len(found))
        np.add.at(trained, cells[rows, 1], spread @ filters[columns].T * mask[rows, columns])
    return {
        "trained": trained,
        "filters": windows.T @ spread,
        "filters_bias": back.sum(axis=0),
        "own": pooled.T @ slope,
        "before": pooled[:-1].T @ (follows * slope[1:]),
        "after": pooled[1:].T @ (follows * slope[:-1]),
        "bias": slope.sum(axis=0),
    }


def fit(messages, count=MEMBERS):
    counts = Counter(word for m in messages for s in m.sentences for word in s.words.words)
    words = sorted(word for word, count in counts.items() if count >= LEAST_COMMON)
    common = {word: number for number, word in enumerate(words, 2)}
    # Plain and ordinary talk count twice: life has far more of both than the data.
    twice = [message for message in messages if message.writer.endswith(("ordinary", "plain"))]
    remarks = without_accounts(messages)
    sets = [
        [*messages, *twice, *background(remarks, seed), *asides(messages, seed)]
        for seed in range(count)
    ]
    members = [fit_convolution(chosen, common, seed) for seed, chosen in enumerate(sets)]
    stacked = {name: np.float16([member[name] for member in members]) for name in members[0]}
    runs = fit_runs([sentence for message in sets[0] for sentence in message.sentences])
    return runs | stacked | {"common": np.frombuffer("\n".join(words).encode(), np.uint8)}


def fit_head(sentences, vectors):
    weights, bias = logistic(vectors, targets(sentences), HEAD_PENALTY, 150)
    return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}
