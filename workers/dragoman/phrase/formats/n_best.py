"""Moses' n-best format."""

from dragoman.phrase.translation import Translation


def n_best_line(number: int, translation: Translation, spans: bool, links: bool) -> str:
    """`number ||| text ||| features ||| score`, then spans and word links if asked for.

    Features that are not tuned are left out, as Moses does. A sampled translation's probability
    comes last.
    """
    tunable = {each.name for each in translation.model.description.features if each.tunable}
    features = [
        " ".join([f"{name}=", *(f"{value + 0:.6g}" for value in values)])
        for name, values in translation.features.items()
        if name in tunable
    ]
    fields = [
        str(number),
        " ".join(translation.words),
        " ".join(features),
        f"{translation.score:.4f}",
    ]
    if spans:
        fields.append(" ".join(f"{_span(*p[:2])}={_span(*p[2:4])}" for p in translation.phrases))
    if links:
        fields.append(" ".join(f"{source}-{target}" for source, target in translation.links))
    if translation.probability is not None:
        fields.append(f"{translation.probability:.6g}")
    return " ||| ".join(fields)


def _span(start: int, end: int) -> str:
    return str(start) if end == start + 1 else f"{start}-{end - 1}"
