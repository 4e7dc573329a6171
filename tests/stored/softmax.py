from autosched import builder as b


def softmax(sizes, dtype):
    x = b.tensor([sizes["i"], sizes["j"]], dtype, "x", "ij")
    e = b.exp(x - b.max(x, axis=-1, keepdims=True))
    return e / b.sum(e, axis=-1, keepdims=True)
