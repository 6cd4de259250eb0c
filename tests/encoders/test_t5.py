"""The transformer encoder and the paper's first two phases, on a tiny T5."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from encoders import int8
from encoders.adaptation import adapt
from encoders.backbone import MAX_TOKENS, Backbone, pretrained
from encoders.base import unit_rows
from encoders.contrastive import NEGATIVES, PairSampler, contrast, pair_loss
from encoders.training import Run
from encoders.transformer import Projection, TransformerEncoder
from foreshock.errors import ForeshockError
from models.votes.classes import classes_of
from tests.voting import planted, quiet, write_tiny_t5

TEXTS = [review.text for review, _ in planted(200)]
VOTES = np.array([votes for _, votes in planted(200)], float)


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    return str(write_tiny_t5(tmp_path_factory.mktemp("t5")))


def test_a_vector_does_not_depend_on_its_batch(t5):
    backbone = Backbone.load(t5, "cpu")
    encoder = TransformerEncoder(backbone, Projection.fit(backbone.embed(TEXTS)))
    texts = [*TEXTS[:5], "", "slow " * 500, TEXTS[0]]
    assert encoder.encode(texts) == pytest.approx(np.vstack([encoder.encode([text]) for text in texts]), abs=1e-4)
    assert encoder.encode([]).shape == (0, encoder.dimensions)


@pytest.mark.gpu
def test_half_precision_on_a_gpu_gives_the_cpus_vectors(t5, gpu):
    on_gpu, on_cpu = (Backbone.load(t5, device) for device in (gpu, "cpu"))
    assert (on_gpu.network.device.type, on_gpu.network.dtype) == ("cuda", torch.float16)
    assert on_gpu.embed(TEXTS) == pytest.approx(on_cpu.embed(TEXTS), abs=0.01)


def test_tokens_are_those_of_the_tokenizers_own_call(t5):
    backbone, texts = Backbone.load(t5, "cpu"), ["", "slow " * 500, *TEXTS[:5]]
    assert backbone.tokenize(texts) == backbone.tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]


def test_a_backbone_need_not_be_a_t5(t5, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.MPNetModel(transformers.MPNetConfig(vocab_size=200, **sizes)).save_pretrained(tmp_path)
    Backbone.load(t5, "cpu").tokenizer.save_pretrained(tmp_path)
    assert Backbone.load(str(tmp_path), "cpu").embed(TEXTS[:3]).shape == (3, 8)


def test_a_bert_in_8_bits_is_near_full_precision_and_the_same_in_any_batch(t5, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    config = transformers.BertConfig(vocab_size=200, initializer_range=0.15, **sizes)
    transformers.BertModel(config).save_pretrained(tmp_path)
    Backbone.load(t5, "cpu").tokenizer.save_pretrained(tmp_path)
    quick, exact = (Backbone.load(str(tmp_path), "cpu", full_precision=full) for full in (False, True))
    if not int8.suits(exact.network):
        pytest.skip("it needs an x86 processor")
    texts = [*TEXTS, "", "slow " * 500]
    vectors, expected = quick.embed(texts), exact.embed(texts)
    assert 0 < np.linalg.norm(vectors - expected, axis=1).max() < 0.05 * np.linalg.norm(expected, axis=1).min()
    assert (vectors == np.vstack([quick.embed([text]) for text in texts])).all()


def test_a_folder_without_a_backbone_is_a_clear_error(tmp_path):
    with pytest.raises(ForeshockError, match="give a Hugging Face name or a folder"):
        Backbone.load(str(tmp_path), "cpu")


def test_span_corruption_learns(t5, tmp_path, device):
    losses = []
    network = pretrained(transformers.AutoModelForSeq2SeqLM, t5).to(device)
    run = Run(device, tmp_path, lambda phase, done, total, loss: losses.append(loss))
    adapt(network, Backbone.load(t5, "cpu").tokenizer, TEXTS, run, steps=80, batch_size=16)
    assert np.mean(losses[-10:]) < 0.6 * np.mean(losses[:10])


def contrasted(t5, run, steps):
    backbone = Backbone.load(t5, run.device, full_precision=True)
    contrast(backbone, TEXTS, PairSampler(VOTES, classes_of(VOTES), 4), run, steps, batch_size=24)
    return backbone.embed(TEXTS)


def test_contrastive_training_separates_the_classes(t5, tmp_path, device):
    def margin(vectors):
        similarities, same = unit_rows(vectors) @ unit_rows(vectors).T, np.equal.outer(*[classes_of(VOTES)] * 2)
        return similarities[same].mean() - similarities[~same].mean()

    before = margin(Backbone.load(t5, "cpu").embed(TEXTS))
    assert margin(contrasted(t5, Run(device, tmp_path, quiet), 80)) > 1.3 * before > 0


def test_an_interrupted_run_resumes_to_the_same_weights(t5, tmp_path, tmp_path_factory, device):
    steps = []

    def stop_after_three(phase, done, total, loss):
        steps.append(done)
        if done == 3:
            raise KeyboardInterrupt

    run = Run(device, tmp_path, stop_after_three, checkpoint_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        contrasted(t5, run, 6)
    unbroken = contrasted(t5, Run(device, tmp_path_factory.mktemp("other"), quiet), 6)
    # A GPU adds up gradients in no fixed order.
    assert np.abs(contrasted(t5, run, 6) - unbroken).max() <= (0 if device == "cpu" else 1e-3)
    assert steps == [1, 2, 3, 4, 5, 6]


@given(st.lists(st.integers(0, 300), max_size=30), st.booleans(), st.integers(0, 99))
def test_pairs_obey_the_gap_and_the_classes(extra, binary, seed):
    votes = np.array([0, 0, 500, *extra], float)
    classes, gap = ((votes > 100).astype(int), 100) if binary else (classes_of(votes), 4)
    anchor, positive, *negatives = PairSampler(votes, classes, gap).draw(np.random.default_rng(seed))
    assert anchor != positive
    assert classes[anchor] == classes[positive]
    assert abs(votes[anchor] - votes[positive]) < gap
    assert len(negatives) == NEGATIVES == 4
    assert all(classes[other] != classes[anchor] and abs(votes[other] - votes[anchor]) >= gap for other in negatives)


def test_votes_that_give_no_pairs_are_a_clear_error():
    with pytest.raises(ForeshockError, match="no two reviews differ"):
        PairSampler(np.array([0.0, 0, 1, 2]), np.array([0, 0, 1, 1]), 4)


def test_the_loss_is_equation_three():
    anchor, across = [1.0, 0.0], [0.0, 1.0]
    loss = pair_loss(torch.tensor([[anchor, anchor, *[across] * 4]]))
    assert loss.item() == pytest.approx(-np.log(np.exp(1 / 0.1) / 4))
