"""A prompt's domain from its words."""

import polars as pl

UNKNOWN = "general"

# In order of precedence: of two domains with as many cues, the first wins.
_CUES = {
    "code": (
        r"python|javascript|typescript|java|sql|html|css|regex|bash|api|json|compiler?|debug\w*|algorithms?"
        r"|source code|code snippet|programming|docstring|unit tests?|git|stack trace|recursion|def|println"
        r"|rust|(?:write|implement|complete) (?:a|the|this) (?:\w+ )?(?:function|program|script|class)"
    ),
    "medicine": (
        r"patients?|symptoms?|diagnos\w+|diseases?|dos(?:e|age)|medications?|clinical|surgery|therapy"
        r"|infections?|cancer|vaccines?|blood pressure|physician|syndrome|fever|diabetes|pregnan\w+"
        r"|side effects?"
    ),
    "science": (
        r"physics|chemi\w+|biolog\w+|molecul\w+|atoms?|electrons?|protons?|velocity|acceleration|joules?"
        r"|quantum|enzymes?|dna|genes?|proteins?|photosynthesis|gravit\w+|thermodynamics?|voltage|moles?"
        r"|kelvin|species|evolution|planets?|wavelength|momentum|magnetic|friction|organisms?"
    ),
    "math": (
        r"equations?|polynomials?|integers?|theorem|integral|derivative|probability|triangles?|matrix"
        r"|algebra\w*|geometry|divisible|prime numbers?|real numbers?|remainder|square root|inequality"
        r"|subgroups?|solve for|prove that|frac|sqrt|calculus|fractions?|vertices"
    ),
    "law": (
        r"legal\w*|lawsuit|statutes?|plaintiff|defendant|attorney|lawyer|liabilit\w+|copyright|jurisdiction"
        r"|constitutional|supreme court|tort|clauses?|patents?"
    ),
    "business": (
        r"invest(?:ors?|ing|ments?)|stock market|revenue|marketing|startups?|accounting|inflation"
        r"|interest rates?|mortgage|economics?|economy|financ\w+|tax(?:es)?|business\w*|portfolio"
        r"|customers?"
    ),
    "writing": (
        r"poems?|poetry|stor(?:y|ies)|essays?|haiku|lyrics|songs?|blog post|e-?mail|cover letter|rewrite"
        r"|paraphrase|proofread|summar(?:y|i[sz]e)|translate|limerick|screenplay|slogans?|tweets?"
        r"|headlines?|novel"
    ),
    "humanities": (
        r"histor\w+|philosoph\w+|sociolog\w+|religio\w+|ethic(?:s|al)|empire|century|revolution|politic\w+"
        r"|literature|society|cultur(?:e|al)|psycholog\w+|mytholog\w+"
    ),
}
DOMAINS = (*_CUES, "instructions", UNKNOWN)
_CHARACTERS_READ = 4000
# A word problem may mention one customer or one planet; it takes more to make it anything but arithmetic.
_CUES_OVER_A_NUMBER = 3


def domains_of(texts: pl.Series, usual: pl.Series) -> pl.Series:
    """The usual domain of each prompt's verifier, else the one with the most distinct cues, else null."""
    text = pl.col("text").str.slice(0, _CHARACTERS_READ).str.to_lowercase()
    hits = pl.DataFrame({"text": texts, "usual": usual}).select(
        "usual",
        **{
            domain: text.str.extract_all(rf"(?-u:\b)(?:{cues})(?-u:\b)").list.n_unique()
            for domain, cues in _CUES.items()
        },
    )
    most = pl.max_horizontal(*_CUES)
    numeric = pl.col("usual").eq_missing("math")
    other_field = pl.max_horizontal("science", "medicine", "code")
    best = pl.coalesce(pl.when((pl.col(name) == most) & (most > 0)).then(pl.lit(name)) for name in _CUES)
    is_math = numeric & (most < _CUES_OVER_A_NUMBER) & (other_field < _CUES_OVER_A_NUMBER - 1)
    return hits.select(pl.coalesce(pl.when(is_math | ~numeric).then("usual"), best)).to_series()
