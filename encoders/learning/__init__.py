"""The recipe of the shipped encoders: tune a transformer on labelled reviews, then distil it. It needs torch."""
