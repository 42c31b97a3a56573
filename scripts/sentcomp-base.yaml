# The recipe `base`, with what the bundled model's card says about its licence and its text.
# On Linux, these keep the C library from handing memory back after every step, which is quicker:
#   export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000 MALLOC_TOP_PAD_=100000000
base: base
model_license: apache-2.0
credits:
  - "The encoder starts from, and is distilled from, all-MiniLM-L6-v2 by sentence-transformers (Apache 2.0)."
  - "wikipedia: English Wikipedia's contributors (CC BY-SA 3.0)."
  - "books: Project Gutenberg (public domain)."
  - "casino: CaSiNo, Chawla et al. 2021 (CC BY 4.0)."
  - "coco-captions: the COCO Consortium, Chen et al. 2015 (CC BY 4.0). Captions are also a genre of the STS Benchmark, though none of its sentences was trained on."
  - "common-voice: Mozilla Common Voice's contributors (CC0 1.0)."
  - "goemotions: GoEmotions, Demszky et al. 2020, Google (CC BY 4.0). Some of its comments are profane."
  - "gsm8k: GSM8K, Cobbe et al. 2021, OpenAI (MIT)."
  - "hwu-commands: Liu, Eshghi, Swietojanski and Rieser 2019 (CC BY 4.0)."
  - "imageinwords: ImageInWords, Garg et al. 2024, Google (CC BY 4.0)."
  - "medquad: MedQuAD, Ben Abacha and Demner-Fushman 2019, from the US NIH and CDC (CC BY 4.0)."
  - "nq-open: Natural Questions, Kwiatkowski et al. 2019 and Lee et al. 2019, Google (CC BY-SA 3.0). Its dev and test questions are included, so do not evaluate on it."
  - "sgd: Schema-Guided Dialogue, Rastogi et al. 2020, Google (CC BY-SA 4.0)."
  - "snli-counterfactual: Kaushik, Hovy and Lipton 2020, derived from SNLI by Bowman et al. 2015 (CC BY-SA 4.0)."
  - "stackexchange-cooking: Cooking Stack Exchange's contributors, as collected for fastText (CC BY-SA 3.0)."
  - "taskmaster: Taskmaster, Byrne, Krishnamoorthi and Ganesh, Google (CC BY 4.0)."
  - "tatoeba: Tatoeba's contributors, as collected by manythings.org (CC BY 2.0)."
  - "webquestions: WebQuestions, Berant et al. 2013, as prepared by Petr Baudiš (CC BY 4.0)."
  - "wellformed-queries: Faruqui and Das 2018, Google, from Paralex by Fader et al. 2013 (CC BY-SA 4.0)."
