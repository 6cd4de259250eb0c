"""Rebuild the shipped starters. No label of the test split is read, and none of its texts is learned from."""

import argparse
import json
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
from polars import col
from votes_data import CachedBackbone, load_study

from encoders.backbone import Backbone
from encoders.base import encode_all
from encoders.distillation import build_tokenizer, distil, token_texts
from encoders.transformer import Projection, TransformerEncoder
from foreshock.training.progress import reporting
from streams.vote_model import STARTERS, load_model, save_model

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# With the tokenizer and both heads, this stays under 10 MB.
VOCABULARY = 54_000


def complaint_texts(reviews: Path, arabic: Path | None) -> list[str]:
    tables = [pl.read_parquet(reviews).filter(col("split").ne_missing("test"))]
    if arabic:
        tables.append(pl.read_parquet(arabic).filter(col("language") == "ar"))
    texts = pl.concat(table.filter(col("rating") <= 2)["text"] for table in tables).drop_nulls().str.strip_chars()
    return texts.filter(texts != "").unique(maintain_order=True).to_list()


def build_encoders(backbone, texts, report):
    embeddings = encode_all(backbone.embed, texts, report)
    teacher = TransformerEncoder(backbone, Projection.fit(embeddings))
    pieces = json.loads(backbone.tokenizer.backend_tokenizer.to_str())["model"]["vocab"]
    tokenizer = build_tokenizer(texts, {piece: score for piece, score in pieces if score < 0}, VOCABULARY)
    token_embeddings = encode_all(backbone.embed, token_texts(tokenizer), report)
    return {
        "static": distil(tokenizer, token_embeddings, texts, teacher.projection(embeddings)),
        "transformer": teacher,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path)
    parser.add_argument("--arabic", type=Path, help="more reviews, of which the Arabic texts are distilled too")
    parser.add_argument("--cache", type=Path, help="a Parquet file for the transformer's vectors")
    parser.add_argument("--heads-only", action="store_true", help="keep the shipped encoders")
    args = parser.parse_args()

    backbone = CachedBackbone(Backbone.load(TEACHER, "cpu"), args.cache)
    with reporting() as report:
        if args.heads_only:
            projection = load_model("transformer", "cpu").encoder.projection
            encoders = {"static": load_model("static").encoder, "transformer": TransformerEncoder(backbone, projection)}
        else:
            encoders = build_encoders(backbone, complaint_texts(args.reviews, args.arabic), report)
        study = load_study(args.reviews, None, report, with_test=False)
        for name, encoder in encoders.items():
            model = replace(study, encoder=encoder).fit()
            shutil.rmtree(STARTERS[name], ignore_errors=True)
            STARTERS[name].mkdir()
            save_model(model, STARTERS[name], f"{len(study.examples):,} complaints from Google Play")
    backbone.save_cache()


if __name__ == "__main__":
    main()
