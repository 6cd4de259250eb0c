"""The PPrior paper's inference: t5-base on length-sorted batches, mean pooling, and an IVF-Flat radius search.

The weights are the pretrained ones and the index holds random points, since neither changes the encoder's work.
The index is a hundredth of the paper's, which is to its advantage.
"""

import json
import sys
import time
from pathlib import Path

import faiss
import numpy as np
import torch
from transformers import AutoTokenizer, T5EncoderModel

BACKBONE = "google-t5/t5-base"
_PARTITIONS, _POINTS, _RADIUS, _CLASSES = 4_000, 20_000, 2.0, 5


class Paper:
    def __init__(self):
        self.tokenizer, self.network = AutoTokenizer.from_pretrained(BACKBONE), T5EncoderModel.from_pretrained(BACKBONE)
        rng, width = np.random.default_rng(0), self.network.config.d_model
        points, self.classes = rng.standard_normal((_POINTS, width), np.float32), rng.integers(_CLASSES, size=_POINTS)
        self.centroids = faiss.IndexFlatL2(width)
        self.centroids.add(points[:_PARTITIONS])
        self.index = faiss.IndexIVFFlat(self.centroids, width, _PARTITIONS)
        self.index.add(points)

    @torch.inference_mode()
    def predict(self, batches):
        means = []
        for texts in batches:
            batch = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
            mask = batch.attention_mask[..., None]
            means.append((self.network(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
        limits, _, found = self.index.range_search(torch.cat(means).numpy(), _RADIUS)
        neighbours = np.split(self.classes[found], limits[1:-1].astype(int))
        return [np.bincount(classes, minlength=_CLASSES).argmax() for classes in neighbours]


def main(samples_path):
    paper, rates = Paper(), []
    paper.predict([["Warm up"]])
    for batches in json.loads(Path(samples_path).read_text()):
        started = time.perf_counter()
        rates.append(len(paper.predict(batches)) / (time.perf_counter() - started))
    print(json.dumps(rates))


main(*sys.argv[1:])
