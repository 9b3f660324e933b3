// The structure of generic code: imports, functions, calls, launches and control flow. These ops
// have no rule; `cute-specialize` interprets them. Wherever one takes an `EXPR`, it takes an
// expression such as `%n * 2 + 1`, `(128, _)` or `size(%a)`.
include "base.td"

def ImportSyntax : Syntax<"IMPORT">;
def FunctionSyntax : Syntax<"FUNCTION">;
def CallSyntax : Syntax<"CALL">;
def LaunchSyntax : Syntax<"LAUNCH">;
def IfSyntax : Syntax<"IF">;
def ForSyntax : Syntax<"FOR">;
def WhileSyntax : Syntax<"WHILE">;
def TerminatorSyntax : Syntax<"TERMINATOR">;

class LanguageOp<string name, Syntax grammar> : Op<name> {
  let syntax = grammar;
  let stage = Specialize;
  let effect = Writes;
}

def : LanguageOp<"import", ImportSyntax> {
  let summary = "Makes the functions of another file callable.";
  let description = [{
    `cute.import "PATH"`, at the top level of a file.

    The file is looked for beside the importing one, then in each `-I DIR`, then in the kernel
    library.
  }];
  let precondition = "The file exists, and does not import this one in turn.";
  let result = "None. No imported function is an entry, and a `private` one stays hidden.";
  let example = [{
    cute.import "add.mlir"

    cute.func @main() {
      cute.print((1, 2))
    }
  }];
  let output = "(1,2)";
}

def : LanguageOp<"func", FunctionSyntax> {
  let summary = "A generic function, for host code or kernels.";
  let description = [{
    `cute.func [private] @NAME([restrict] %PARAMETER [: TYPE] [= EXPR], ...) { ... }`

    A parameter without a type takes any value. One with a default may be left out of a call, and
    is a compile-time constant of an entry. `restrict` promises that a tensor overlaps no other
    argument. Results are not declared: they are whatever `cute.return` gives.
  }];
  let precondition = "A default refers to no SSA value.";
  let result = "None.";
  let example = [{
    cute.func private @scaled(%n, %factor = 2) {
      cute.return %n * %factor
    }

    cute.func @main() {
      cute.print((@scaled(4), @scaled(4, factor = 10)))
    }
  }];
  let output = "(8,40)";
}

def : LanguageOp<"kernel", FunctionSyntax> {
  let summary = "A generic function that runs on the device, once for each thread of a launch.";
  let description = "`cute.kernel @NAME(PARAMETERS) { ... }`, with the parameters of `cute.func`.";
  let precondition = "It returns no values.";
  let result = "None.";
  let example = [{
    cute.kernel @show(%layout) {
      cute.print(%layout)
    }

    cute.func @main() {
      cute.launch @show((4, 8):(1, 4)) grid(1) block(1)
    }
  }];
  let output = "(4,8):(1,4)";
}

def : LanguageOp<"return", TerminatorSyntax> {
  let summary = "Ends a `cute.func` or `cute.kernel`.";
  let description = "`cute.return [EXPR, ...]`. With no values it may be left out.";
  let precondition = "It is the last op of the function's own body.";
  let result = "None. Its values are the results of the call.";
  let example = [{
    cute.func private @split(%n) {
      cute.return %n / 8, %n - %n / 8 * 8
    }

    cute.func @main() {
      %tiles, %rest = cute.call @split(43)
      cute.print((%tiles, %rest))
    }
  }];
  let output = "(5,3)";
}

def : LanguageOp<"call", CallSyntax> {
  let summary = "Calls a function, by its name or through a value that holds one.";
  let description = [{
    `cute.call @NAME([PARAMETER =] EXPR, ...)` or `cute.call %function(...)`

    A generic callee is specialized to the arguments and inlined. A call with one result can also
    be written inside an expression, as `@NAME(...)`. In a `func.func`, a call with results needs
    their types: `%n = cute.call @f(%a) : i32`.
  }];
  let precondition = "Each parameter without a default gets one argument.";
  let result = "What the callee returns.";
  let example = [{
    cute.func private @square(%x) {
      cute.return %x * %x
    }

    cute.func private @twice(%f, %x) {
      %once = cute.call %f(%x)
      cute.return %f(%once)
    }

    cute.func @main() {
      %n = cute.call @twice(@square, x = 3)
      cute.print(%n)
    }
  }];
  let output = "81";
}

def : LanguageOp<"launch", LaunchSyntax> {
  let place = Host;
  let summary = "Runs a kernel on a grid of blocks.";
  let description = [{
    `cute.launch @NAME(ARGUMENTS) grid(EXPR, ...) block(EXPR, ...) [CLAUSE(EXPR, ...) ...]`

    The arguments are those of `cute.call`. `grid` and `block` take one to three extents. Further
    clauses are `cluster`, in blocks, and `smem`, in bytes.
  }];
  let precondition = "The extents are within the device's limits.";
  let result = "None.";
  let example = [{
    cute.kernel @show(%n) {
      cute.print(%n)
    }

    cute.func @main() {
      cute.launch @show(7) grid(1, 1) block(1)
    }
  }];
  let output = "7";
}

def : LanguageOp<"occupancy", LaunchSyntax> {
  let place = Host;
  let summary = "How many blocks of a kernel fit one multiprocessor at once.";
  let description = [{
    `cute.occupancy @NAME(ARGUMENTS) block(EXPR, ...) [CLAUSE(EXPR, ...) ...]`

    It asks about the kernel that a `cute.launch` with the same arguments and clauses would run,
    and runs nothing. Only the arguments' types matter.
  }];
  let precondition = "Those of `cute.launch`, but that it needs no grid.";
  let result = "A 32-bit leaf; 0 if no block fits.";
  let example = [{
    cute.kernel @large() {
      %bytes = cute.alloc_smem(200000)
    }
    cute.func @main() {
      %blocks = cute.occupancy @large() block(128)
      cute.print(%blocks)
      cute.launch @large() grid(%blocks * sm_count()) block(128)
    }
  }];
  let output = "1";
}

def : LanguageOp<"if", IfSyntax> {
  let summary = "Takes one of two branches, at compile time if the condition is known then.";
  let description = [{
    `cute.if EXPR { ... } [else { ... } | else if ...]`

    A branch that is known not to be taken is not compiled, so it cannot fail.
  }];
  let precondition = "With results, there is an `else`, and each branch yields that many values.";
  let result = "What the branch yields. After a run-time choice, each has the join of both types.";
  let example = [{
    %tile = cute.if false {
      cute.yield (64, 64)
    } else if true {
      cute.yield (128, 32)
    } else {
      cute.yield 1
    }
    cute.print(%tile)
  }];
  let output = "(128,32)";
}

def : LanguageOp<"for", ForSyntax> {
  let summary = "A counted loop that runs at run time.";
  let description = [{
    `cute.for %i = EXPR to EXPR [step EXPR] [carry(%v = EXPR, ...)] { ... }`

    The upper bound is excluded, and the step is 1 by default. The body yields the next value of
    each carried variable, whose type is the join of all that it takes. LLVM and ptxas may unroll the
    loop, unless `{no_unroll}` follows its body. With `{unroll = N}` there, up to 1,024, a GPU's code
    holds `N` copies of the body, and then a loop for the rounds that are left.
  }];
  let precondition = "The step is positive, and a carried value keeps its structure.";
  let result = "The carried values after the last round.";
  let example = [{
    %total = cute.for %i = 0 to 10 step 3 carry(%sum = 0) {
      cute.yield %sum + %i
    }
    cute.print(%total)
  }];
  let output = "18";
}

def : LanguageOp<"static_for", ForSyntax> {
  let summary = "A counted loop that is unrolled at compile time.";
  let description = [{
    `cute.static_for %i = EXPR to EXPR [step EXPR] [carry(%v = EXPR, ...)] { ... }`

    The index is a constant in each round, and a carried value may change its type.
  }];
  let precondition = "The bounds and the step are static.";
  let result = "The carried values after the last round.";
  let example = [{
    %nested = cute.static_for %i = 1 to 3 carry(%t = 0) {
      cute.yield (%t, %i)
    }
    cute.print(%nested)
  }];
  let output = "((0,1),2)";
}

def : LanguageOp<"while", WhileSyntax> {
  let summary = "A run-time loop that goes on while a condition holds.";
  let description = [{
    `cute.while [carry(%v = EXPR, ...)] { ... cute.yield CONDITION } do { ... cute.yield NEXT }`

    Both regions see the carried values. The second may rename them: `do (%w, ...) { ... }`.
  }];
  let precondition = "A carried value keeps its structure.";
  let result = "The carried values for which the condition failed.";
  let example = [{
    %power = cute.while carry(%n = 1) {
      cute.yield elem_less(%n, 100)
    } do {
      cute.yield %n * 2
    }
    cute.print(%power)
  }];
  let output = "128";
}

def : LanguageOp<"yield", TerminatorSyntax> {
  let summary = "Ends a region of `cute.if` or of a loop.";
  let description = "`cute.yield [EXPR, ...]`. With no values it may be left out.";
  let precondition = "It gives as many values as the op around it has results or carries.";
  let result = "None.";
  let example = [{
    %a, %b = cute.static_for %i = 0 to 5 carry(%x = 0, %y = 1) {
      cute.yield %y, %x + %y
    }
    cute.print((%a, %b))
  }];
  let output = "(5,8)";
}
