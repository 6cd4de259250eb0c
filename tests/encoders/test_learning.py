"""The encoders' recipe, on a tiny BERT."""

import random

import numpy as np
import pytest
import torch
import transformers

from encoders.backbone import Backbone
from encoders.learning import tuning
from encoders.learning.distillation import Lessons, distil
from encoders.learning.labels import Labelled, topic_targets
from encoders.learning.vocabulary import build_tokenizer, token_texts
from encoders.problems import Problem, Problems
from encoders.reader import Outputs
from encoders.student import Student
from encoders.training import Run
from encoders.tuned import TunedTransformer
from encoders.words import Words
from models.reviews.topics import choose_topics
from tests.voting import OPENINGS, SUBJECTS, quiet, write_tiny_t5

TOPICS = dict(zip(SUBJECTS, [("design",), ("slow",), ("malfunction",), ("payment", "support")], strict=True))
PROBLEMS = Problems([Problem("sync is slow", "slow", 2)], np.ones((1, 4), np.int8))


def labelled(count, seed):
    rng = random.Random(seed)
    return [
        Labelled(f"{rng.choice(OPENINGS)} {subject} {rng.choice(OPENINGS)}", 1, TOPICS.get(subject, ()), subject)
        for subject in rng.choices([*SUBJECTS, ""], k=count)
    ]


def assert_reads(encoder, reviews):
    """Every review has its topics, and is nearer to each one with its problem than to any with another."""
    vectors, logits, _ = encoder.read([review.text for review in reviews], [1] * len(reviews))
    assert choose_topics(logits) == [review.topics for review in reviews]
    problems = np.array([review.problem for review in reviews])
    problems, vectors = problems[problems != ""], vectors[problems != ""]
    similarities, is_same = vectors @ vectors.T, np.equal.outer(problems, problems)
    assert similarities[is_same].min() > similarities[~is_same].max()


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    Backbone.load(str(write_tiny_t5(tmp_path_factory.mktemp("t5"))), "cpu").tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=200, initializer_range=0.2, **sizes)).save_pretrained(
        folder
    )
    backbone = Backbone.load(str(folder), "cpu", full_precision=True)
    backbone.pools_first_token = True
    with pytest.MonkeyPatch.context() as patch:
        # A network this small, from random weights, needs larger steps.
        patch.setattr(tuning, "_LEARNING_RATE", 0.005)
        patch.setattr(tuning, "_HEAD_LEARNING_RATE", 0.02)
        weights = tuning.tune(backbone, labelled(640, 0), Run("cpu", tmp_path_factory.mktemp("run"), quiet), epochs=10)
    outputs = Outputs(**{name: weights.pop(name) for name in Outputs.__dataclass_fields__})
    return TunedTransformer(str(folder), "cpu", weights, outputs, PROBLEMS)


def test_a_tuned_transformer_reads_new_reviews_after_saving(teacher, tmp_path, device):
    teacher.save(tmp_path)
    assert_reads(TunedTransformer.load(tmp_path, teacher.backbone_name, device), labelled(40, 1))


def test_its_student_reads_them_too_in_integers_and_after_saving(teacher, tmp_path):
    reviews = labelled(2_000, 2)
    texts = [review.text for review in reviews]
    tokenizer = build_tokenizer(texts, dict.fromkeys("▁abcdefghijklmnopqrstuvwxyz", -6.0), 100)
    assert tokenizer.encode("The PAYMENT, zq").tokens == ["▁the", "▁payment", "▁", "z", "q"]

    words, lessons = (
        Words(tokenizer),
        Lessons(texts, np.ones(2_000, int), teacher.encode(texts), *topic_targets(reviews)),
    )
    Student(words, *distil(words, teacher.backbone.embed(token_texts(tokenizer)), lessons, 6, quiet), PROBLEMS).save(
        tmp_path
    )
    assert_reads(Student.load(tmp_path), labelled(40, 1))
