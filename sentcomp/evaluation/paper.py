"""Figures as printed by Belcak and Wattenhofer (2024). None of these is a measurement of ours."""

DEPTHS, MULTIPLIERS, WIDTHS = (1, 2, 3), (1, 2, 4, "inf"), (768, 1024, 2048)
TRAINING_SENTENCES = 96_000_000

# Table 1: each depth's accuracy in percent, by multiplier and then by width.
MEAN_ACCURACY = {
    1: (76.05, 77.56, 83.37, 79.50, 83.42, 84.21, 73.76, 83.95, 86.44, 81.01, 82.43, 87.49),
    2: (94.45, 95.81, 97.28, 95.33, 95.55, 97.62, 96.39, 95.64, 97.47, 96.15, 96.41, 97.20),
    3: (97.76, 97.84, 98.50, 97.80, 97.92, 98.41, 97.87, 97.96, 98.54, 97.84, 97.84, 98.42),
}
WEIGHTED_ACCURACY = {
    1: (65.31, 67.19, 74.08, 68.88, 74.14, 75.09, 62.62, 74.33, 77.60, 70.84, 72.64, 79.42),
    2: (87.99, 90.42, 93.07, 89.44, 89.89, 93.53, 91.10, 89.92, 93.41, 90.88, 91.43, 93.08),
    3: (93.70, 93.98, 95.44, 93.79, 94.13, 95.20, 93.94, 94.18, 95.44, 94.01, 93.92, 95.36),
}
BEST = {"mean_accuracy": 0.9854, "weighted_accuracy": 0.9544}  # ℓ = 3, d = 2048, m = 4

# Table 2: documents, sentences, characters, words and tokens.
CORPUS_TOTALS = {
    "Wikipedia": (6_458_670, 136_547_563, 17_337_280_117, 3_225_292_505, 4_023_124_041),
    "BookCorpusOpen": (17_868, 90_921_888, 6_373_876_249, 1_400_517_565, 1_718_789_836),
    "combined": (6_476_538, 227_469_451, 23_711_156_366, 4_625_810_070, 5_741_913_877),
}

# Table 3: mean, standard deviation, median, Q25, Q75, IQR, Q95 and Q99.
SENTENCE_LENGTHS = {
    "Wikipedia": {
        "characters": (127.0, 76.2, 113, 74, 163, 89, 271, 309),
        "words": (23.6, 13.6, 31, 14, 30, 16, 49, 56),
        "tokens": (29.5, 16.5, 26, 18, 37, 19, 60, 68),
    },
    "BookCorpusOpen": {
        "characters": (70.1, 54.8, 57, 31, 94, 63, 173, 200),
        "words": (15.4, 10.6, 13, 8, 20, 12, 35, 40),
        "tokens": (18.9, 12.5, 16, 11, 24, 13, 41, 47),
    },
    "combined": {
        "characters": (104.2, 73.9, 90, 51, 140, 89, 243, 279),
        "words": (20.3, 13.1, 18, 11, 27, 16, 45, 51),
        "tokens": (25.2, 15.9, 22, 14, 32, 18, 54, 62),
    },
}

# Table 4: millions of parameters at each width. A body is one side's layers.
MILLIONS_OF_PARAMETERS = {
    "Token table": (23.44, 31.25, 62.51),
    "Body, ℓ = 1": (5.36, 7.41, 17.04),
    "Body, ℓ = 2": (10.72, 14.82, 34.09),
    "Body, ℓ = 3": (16.08, 22.23, 51.13),
    "Head": (23.44, 31.25, 62.51),
}


def table_1(depth: int, multiplier: int | str, width: int) -> dict[str, float] | None:
    """A cell's two scores as fractions, or `None` if the table has no such cell."""
    if depth not in DEPTHS or multiplier not in MULTIPLIERS or width not in WIDTHS:
        return None
    column = MULTIPLIERS.index(multiplier) * len(WIDTHS) + WIDTHS.index(width)
    tables = {"mean_accuracy": MEAN_ACCURACY, "weighted_accuracy": WEIGHTED_ACCURACY}
    return {score: round(rows[depth][column] / 100, 4) for score, rows in tables.items()}


def learning_rate(width: int) -> float:
    """Its appendix E."""
    return 1e-4 if width <= 768 else 5e-5
