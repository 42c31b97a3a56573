"""Sentences written for this project, so that cards and demos never quote anyone's data."""

SENTENCES = (
    "The ferry left the harbour a little after six.",
    "Zoë paid €4.50 for two crêpes and a café au lait 🥞.",
    "A goalkeeper who had never saved a penalty stopped three in one afternoon.",
    "Knead the dough for ten minutes, then leave it somewhere warm to rise.",
    "The central bank raised interest rates for the second time this year.",
    "Our dog hides under the bed whenever there is a thunderstorm.",
    "Astronomers have found a small, icy planet circling a distant star.",
    "She practised the violin every evening until the neighbours complained.",
    "The doctor told him to rest and drink plenty of water.",
    "Heavy snow closed the mountain road for most of January.",
    "The program crashed because the disk was full.",
    "Voters queued for hours outside the town hall on election day.",
)

LONG_SENTENCE = (
    "When the lighthouse keeper finally rowed ashore in the spring, carrying a broken barometer, "
    "eleven notebooks of tide tables and a half-tame cormorant called Admiral, he found that the "
    "village had built a railway station, elected a new mayor, renamed both of its streets and "
    "entirely forgotten that anyone was still living out on the rock."
)

QUERIES = ("a pet that is afraid of bad weather", "baking bread", "a computer problem")
