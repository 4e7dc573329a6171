"""onnxruntime's own ops, which it calls contrib ops. Most are made of standard ones."""
