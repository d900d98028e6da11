"""Makes the weights of the classifier of promises and claims, from the sentences beside this file.

Run it from the repository's root, after `pip install scikit-learn`: python -m benchmarks.train
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from approvals.checks.classifier import SCALE, WEIGHTS, features_of, strength_of

SENTENCES = Path(__file__).with_name("sentences")
# A weaker feature is left out. Whole words all stay, because they also tell which languages the classifier knows.
LEAST_WEIGHT = 15


def examples() -> Iterator[tuple[set[str], str]]:
    """A file has one sentence on each line, under `# promise`, `# claim` and `# neither`."""
    for file in sorted(SENTENCES.glob("*.txt")):
        label = ""
        for line in filter(None, file.read_text(encoding="utf-8").splitlines()):
            if line.startswith("# "):
                label = line.removeprefix("# ")
            else:
                yield features_of(line), label


def train() -> dict[str, list[int]]:
    sentences, labels = zip(*examples(), strict=True)
    counts = Counter(feature for features in sentences for feature in features)
    rows = [{each: strength_of(features) for each in features if counts[each] > 1} for features in sentences]
    vectorizer = DictVectorizer()
    model = LogisticRegression(C=10, max_iter=500).fit(vectorizer.fit_transform(rows), labels)
    claim, neither, promise = ([bias, *row] for bias, row in zip(model.intercept_, model.coef_, strict=True))
    weights = {
        feature: [round(SCALE * (promise[at] - neither[at])), round(SCALE * (claim[at] - neither[at]))]
        for at, feature in enumerate(["", *vectorizer.feature_names_])
    }
    return {name: pair for name, pair in weights.items() if name.isalpha() or max(map(abs, pair)) >= LEAST_WEIGHT}


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(train(), ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")
