"""The emitters of a layer's products, one class for each `Algorithm`."""

from nnlab.engine.backends.compiled.codegen.context import FunctionContext
from nnlab.engine.backends.compiled.codegen.layers.blocked import BlockedLayer
from nnlab.engine.backends.compiled.codegen.layers.embedding import EmbeddingLayer
from nnlab.engine.backends.compiled.codegen.layers.online import OnlineLayer, TransposedLayer
from nnlab.engine.backends.compiled.codegen.layers.radial import RadialLayer
from nnlab.engine.backends.compiled.codegen.layers.sparse import SparseLayer
from nnlab.engine.backends.compiled.layer_layout import Algorithm, LayerLayout

_EMITTERS: dict[Algorithm, type[BlockedLayer]] = {
    Algorithm.BLOCKED: BlockedLayer,
    Algorithm.ONLINE: OnlineLayer,
    Algorithm.TRANSPOSED: TransposedLayer,
    Algorithm.SPARSE: SparseLayer,
    Algorithm.EMBEDDING: EmbeddingLayer,
}


def create_layer_emitter(context: FunctionContext, layer: LayerLayout) -> BlockedLayer:
    emitter_type = RadialLayer if layer.spec.kind == "radial" else _EMITTERS[layer.algorithm]
    return emitter_type(context, layer)
