// Tiling: the divides and the products.
include "base.td"

def : NvidiaOp<"logical_divide", [Operand<"input", AnyLayout>, Operand<"tiler", Tiler>]> {
}

def : NvidiaOp<"zipped_divide", [Operand<"input", AnyLayout>, Operand<"tiler", Tiler>]> {
}

def : NvidiaOp<"tiled_divide", [Operand<"input", AnyLayout>, Operand<"tiler", Tiler>]> {
}

def : NvidiaOp<"flat_divide", [Operand<"input", AnyLayout>, Operand<"tiler", Tiler>]> {
}

def : NvidiaOp<"logical_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
}

def : NvidiaOp<"zipped_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
}

def : NvidiaOp<"tiled_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
}

def : NvidiaOp<"flat_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
}

def : NvidiaOp<"blocked_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
}

def : NvidiaOp<"raked_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
}

def : NvidiaOp<"tile_to_shape", [Operand<"block", AnyLayout>,
                                 Operand<"shape", Shape>,
                                 Optional<"order", IntTuple>]> {
}
