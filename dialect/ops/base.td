// The record classes that describe ops. dialect/generate.py turns the records of this folder into
// the rows of dialect/op.h and into the reference in docs/ops/.
#ifndef CUTE_DIALECT_OPS_BASE_TD
#define CUTE_DIALECT_OPS_BASE_TD

// ---- Operands

// A set of the kinds of layout/value.h, named without KIND_.
class Kinds<list<string> kinds> { list<string> names = kinds; }
class AnyOf<list<Kinds> sets>
    : Kinds<!foldl([]<string>, sets, all, set, !listconcat(all, set.names))>;

def IntTuple : Kinds<["INT_TUPLE"]>;
def Shape : Kinds<["SHAPE"]>;
def Stride : Kinds<["STRIDE"]>;
def Coord : Kinds<["COORD"]>;
def Tile : Kinds<["TILE"]>;
def Layout : Kinds<["LAYOUT"]>;
def ComposedLayout : Kinds<["COMPOSED_LAYOUT"]>;
def Swizzle : Kinds<["SWIZZLE"]>;
def Pointer : Kinds<["POINTER"]>;
def Tensor : Kinds<["TENSOR"]>;
def TensorMap : Kinds<["TENSOR_MAP"]>;
def None : Kinds<["NONE"]>;
def Bool : Kinds<["BOOL"]>;
def Float : Kinds<["FLOAT"]>;
def String : Kinds<["STRING"]>;
def Type : Kinds<["TYPE"]>;
def Function : Kinds<["FUNCTION"]>;
def Struct : Kinds<["STRUCT"]>;
def CopyAtom : Kinds<["COPY_ATOM"]>;
def TiledCopy : Kinds<["TILED_COPY"]>;
def MmaAtom : Kinds<["MMA_ATOM"]>;
def TiledMma : Kinds<["TILED_MMA"]>;
def Scalar : Kinds<["SCALAR"]>;
def Foreign : Kinds<["FOREIGN"]>;

def AnyTuple : AnyOf<[IntTuple, Shape, Stride, Coord]>;
def AnyLayout : AnyOf<[Layout, ComposedLayout]>;
def Tiler : AnyOf<[Layout, Shape, Tile]>;
def Integer : AnyOf<[IntTuple, Scalar]>;
def Number : AnyOf<[IntTuple, Scalar, Float, Bool, Tensor]>;
// The eight kinds that are written as a quoted literal.
def AnyLiteral : AnyOf<[AnyTuple, Tile, AnyLayout, Swizzle]>;
def Anything : AnyOf<[AnyLiteral, Pointer, Tensor, TensorMap, None, Bool, Float, String, Type,
                      Function, Struct, CopyAtom, TiledCopy, MmaAtom, TiledMma, Scalar, Foreign]>;

class Operand<string operandName, Kinds operandKinds, string operandArity = "ONE"> {
  string name = operandName;
  list<string> kinds = operandKinds.names;
  string arity = operandArity;
}
class Optional<string name, Kinds kinds> : Operand<name, kinds, "OPTIONAL">;
class Variadic<string name, Kinds kinds> : Operand<name, kinds, "VARIADIC">;

// ---- The enumerations of dialect/op.h

class Effect<string name> { string constant = "EFFECT_" # name; }
def Pure : Effect<"NONE">;
def OnFragments : Effect<"FRAGMENTS">;
def Reads : Effect<"READ">;
def Writes : Effect<"WRITE">;

class Stage<string name> { string constant = "STAGE_" # name; }
def Specialize : Stage<"SPECIALIZE">; // such an op has no rule
def AllocateSmem : Stage<"SMEM">;
def ExpandCopies : Stage<"COPIES">;
def ExpandOps : Stage<"OPS">;

class Place<string name> { string constant = "PLACE_" # name; }
def Anywhere : Place<"ANYWHERE">;
def Host : Place<"HOST">;
def Kernel : Place<"KERNEL">;

class Syntax<string name> { string constant = "SYNTAX_" # name; }
def Functional : Syntax<"FUNCTIONAL">;
def Arrow : Syntax<"ARROW">;
def BareArrow : Syntax<"BARE_ARROW">;
def BareBoth : Syntax<"BARE_BOTH">;
def OperandTypes : Syntax<"OPERANDS">;
def BareOperand : Syntax<"BARE_OPERAND">;
def ResultType : Syntax<"RESULT">;
def Cast : Syntax<"CAST">;

// What stands between < and > after the op's name.
class Parameters<string form, list<string> parameterNames> {
  string constant = "PARAMETERS_" # form;
  list<string> names = parameterNames;
}
def NoParameters : Parameters<"NONE", []>;
def OptionalModes : Parameters<"OPTIONAL_MODES", ["mode"]>;
def Modes : Parameters<"MODES", ["mode"]>;
class Integers<list<string> names> : Parameters<"INTEGERS", names>;
class Flag<string name> : Parameters<"FLAG", [name]>;

// ---- Ops

// cute.NAME, whose rule is cute_rule_NAME. The record's own name is free: `def : Op<...>` will do.
class Op<string opName, list<Operand> opOperands = []> {
  string name = opName;
  list<Operand> operands = opOperands;
  Parameters parameters = NoParameters;
  Syntax syntax = Functional;
  Effect effect = Pure;
  Stage stage = ExpandOps;
  Place place = Anywhere;
  bit nvidia = false;

  // The reference, in Markdown. The comment that opens the file introduces its page.
  string summary = "";
  string description = "";
  string precondition = "";
  string result = "";
  // The body of a `cute.func @main()`, or a whole source if it defines @main itself. A test runs
  // it on the simulator, and it must print exactly `output`.
  string example = "";
  string output = "";
}

// An op of NVIDIA's dialect, which is read and printed as it is there.
class NvidiaOp<string name, list<Operand> operands = []> : Op<name, operands> {
  let nvidia = true;
}

#endif
