from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from encoders import static
from encoders.base import unit_rows
from encoders.distillation import build_tokenizer, distil, token_texts
from encoders.static import StaticEncoder
from tests.voting import SUBJECTS, planted

TOPICS = ["I cannot log in with my password", "It drains my battery", "There are far too many ads"]


@given(st.lists(st.text(st.characters(), max_size=40), max_size=6))
def test_any_text_gets_a_unit_vector_whatever_its_batch(model, texts):
    vectors = model.encoder.encode(texts)
    assert vectors.shape == (len(texts), model.encoder.dimensions)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert all((model.encoder.encode([text])[0] == row).all() for text, row in zip(texts, vectors, strict=True))


def test_many_new_words_at_once_and_a_full_cache_change_no_vector(model, monkeypatch):
    texts = [f"Error {number}x on screen{number % 7}" for number in range(900)]
    whole = replace(model.encoder).encode(texts)
    monkeypatch.setattr(static, "_CACHED_WORDS", 50)
    monkeypatch.setattr(static, "_TEXTS_AT_ONCE", 20)
    assert (replace(model.encoder).encode(texts) == whole).all()


@pytest.mark.parametrize(
    "texts",
    [
        ["Anmeldung mit Passwort geht nicht", "Der Akku ist sofort leer", "Viel zu viel Werbung"],
        ["Tidak bisa login, kata sandi salah", "Baterai cepat habis", "Terlalu banyak iklan"],
        ["Не могу войти, пароль не подходит", "Быстро садится батарея", "Слишком много рекламы"],
        ["パスワードでログインできない", "バッテリーの減りが早い", "広告が多すぎる"],
        ["密码无法登录", "电池消耗太快", "广告太多了"],
    ],
)
def test_a_topic_is_found_across_languages(model, texts):
    similarities = model.encoder.encode(texts) @ model.encoder.encode(TOPICS).T
    assert similarities.argmax(axis=1).tolist() == [0, 1, 2]


def test_distillation_reaches_the_teachers_vectors_and_survives_saving(tmp_path):
    texts = [review.text for review, _ in planted(600)]
    random = np.random.default_rng(0)
    targets = unit_rows(random.normal(size=(len(SUBJECTS), 16)))
    teacher = np.array([targets[[subject in text for subject in SUBJECTS].index(True)] for text in texts])
    tokenizer = build_tokenizer(texts, dict.fromkeys("▁abcdefghijklmnopqrstuvwxyz", -6.0), 100)
    assert tokenizer.encode("The PAYMENT, zq").tokens == ["▁the", "▁payment", "▁", "z", "q"]

    unrelated = unit_rows(random.normal(size=(len(token_texts(tokenizer)), 16)))
    distil(tokenizer, unrelated, texts[:500], teacher[:500], epochs=20).save(tmp_path)
    assert (StaticEncoder.load(tmp_path).encode(texts[500:]) * teacher[500:]).sum(axis=1).mean() > 0.9
