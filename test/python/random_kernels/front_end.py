"""A second front end for random kernels: it reads their text, and drives <cute/builder.h>.

Only the printed result reaches the compiler, so no op of the kernel passes the walker of source.
"""

import ctypes as c
import re
from functools import cache

from harness import BIN, DEVICE

Value = c.c_uint64


def structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


Values = structure(count=c.c_int, items=c.POINTER(Value), names=c.POINTER(c.c_char_p))
Results = structure(values=Values, hook=Value, caller=Value)
Op = structure(
    name=c.c_char_p, operands=Values, parameter_count=c.c_int, parameters=c.POINTER(c.c_int64),
    type=c.c_char_p, callee=Value, clauses=Values,
)  # fmt: skip
Loop = structure(
    count=c.c_int, variables=c.POINTER(Value), names=c.c_void_p, unroll=c.c_int, widen=c.c_bool,
    counter=Value, again=c.c_bool,
)  # fmt: skip
Type = structure(kind=c.c_char_p, text=c.c_char_p, is_static=c.c_bool)
Argument = structure(
    kind=c.c_int, flags=c.c_uint32, name=c.c_char_p, dtype=c.c_uint8 * 4, text=c.c_char_p,
    rest=c.c_int64 * 2,
)  # fmt: skip
INT, TEXT = 3, 7  # of CuteArgumentKind

TOKEN = re.compile(r'//.*|"(?:\\.|[^"\\])*"|[%@]\w+|\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+|[\w.]+|\S')
WORDS = {"none", "true", "false", "inf", "nan"}
OPERATORS = [{"+": "add", "-": "sub"}, {"*": "mul", "/": "div"}, {":": "make_layout"}]


@cache
def library():
    lib = c.CDLL(BIN.parent / "lib/libcute.so")
    for name in ["constant", "import", "end_kernel"]:
        getattr(lib, f"cute_builder_{name}").restype = Value
    for name in ["compiler_create", "builder_create", "builder_print"]:
        getattr(lib, f"cute_{name}").restype = c.c_void_p
    lib.cute_builder_type.restype = c.POINTER(Type)
    lib.cute_error_message.restype = c.c_char_p
    return lib


def last_error():
    return RuntimeError(library().cute_error_message().decode())


def values(items, names=None):
    names = [name and name.encode() for name in names or [None] * len(items)]
    return Values(len(items), (Value * len(items))(*items), (c.c_char_p * len(items))(*names))


class FrontEnd:
    def __init__(self, builder, source):
        self.builder = builder
        self.tokens = [t for t in TOKEN.findall(source) if not t.startswith("//")] + [""]
        self.at, self.names, self.files = 0, {}, []

    def call(self, name, *arguments):
        return getattr(library(), f"cute_builder_{name}")(self.builder, *arguments)

    def constant(self, text):
        return self.call("constant", Argument(TEXT, text=text.encode()))

    def apply(self, name, operands, names=None, parameters=(), **more):
        numbers, results = (c.c_int64 * len(parameters))(*parameters), Results()
        op = Op(name.encode(), values(operands, names), len(parameters), numbers, **more)
        if self.call("apply", c.byref(op), c.byref(results)):
            raise last_error()
        return results.values.items[: results.values.count]

    def first_that_works(self, attempts):
        for value in attempts:
            if value:
                return value
            self.call("recover")
        raise last_error()

    # ---- Tokens

    def next(self):
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token):
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def until(self, close):
        start, self.at = self.at, self.tokens.index(close, self.at) + 1
        return self.tokens[start : self.at - 1]

    def skip_block(self):
        depth = 0
        while depth := depth + {"{": 1, "}": -1}.get(self.next(), 0):
            pass

    # ---- Expressions

    def items(self, close):
        """The values and their names, and whether a comma made them a tuple."""
        items, names, comma = [], [], False
        while not self.accept(close):
            named = self.tokens[self.at + 1] == "="
            names.append(self.until("=")[0] if named else None)
            items.append(self.expression())
            comma |= self.accept(",")
        return items, names, comma

    def group(self, close):
        items, _, comma = self.items(close)
        return items[0] if len(items) == 1 and not comma else self.apply("tuple", items)[0]

    def op(self, name):
        inside = "".join(self.until(">")) if self.accept("<") else ""
        parameters = [1] if "{" in inside else [int(n) for n in re.findall(r"-?\d+", inside)]
        items, names, _ = self.items(")") if self.accept("(") else ([], [], False)
        if self.accept("if"):
            items, names = [*items, self.expression()], [*names, "if"]
        return self.apply(name, items, names, parameters)

    def imported(self, token):
        name = token[1:].encode()
        return self.first_that_works(self.call("import", file, name) for file in self.files)

    def function_call(self, token):
        self.accept("(")
        items, names, _ = self.items(")")
        return self.apply("call", items, names, callee=self.imported(token))

    def primary(self):
        token, following = self.next(), self.tokens[self.at]
        if token[0] == "%":
            return self.names[token]
        if token[0] == "@":
            return self.function_call(token)[0] if following == "(" else self.imported(token)
        if token == "(":
            return self.group(")")
        if token == "-" and following[0].isdigit():
            token += self.next()
        if token == "-":
            return self.apply("neg", [self.indexed()])[0]
        if token[0].isalpha() and following in ("(", "<"):
            return self.op(token)[0]
        if token in WORDS or re.fullmatch(r"-?\d+[.e].*", token):
            return self.constant(f"!cute.const<{token}>")
        word = token.strip('"')  # a literal or an element type, or else a string
        return self.first_that_works(map(self.constant, [word, f'"{word}"']))

    def indexed(self):
        value = self.primary()
        while self.accept("["):
            value = self.apply("at", [value, self.group("]")])[0]
        return value

    def expression(self, level=0):
        if level == len(OPERATORS):
            return self.indexed()
        value = self.expression(level + 1)
        while name := OPERATORS[level].get(self.tokens[self.at]):
            self.next()
            value = self.apply(name, [value, self.expression(level + 1)])[0]
        return value

    # ---- Statements

    def block(self):
        """What it yields."""
        self.accept("{")
        results = []
        while not self.accept("}"):
            if self.accept("cute.yield"):
                return self.items("}")[0]
            names = self.until("=")[::2] if self.tokens[self.at][0] == "%" else []
            op = self.next().removeprefix("cute.").replace("gpu.barrier", "sync_threads")
            results = getattr(self, f"read_{op}")() if hasattr(self, f"read_{op}") else self.op(op)
            self.names.update(zip(names, results, strict=bool(names)))
        return []

    def read_call(self):
        return self.function_call(self.next())

    def read_if(self):
        condition = Value(self.expression())
        known = self.call("type", condition).contents
        if known.is_static:
            truth = known.text not in (b"const<false>", b'int_tuple<"0">')
            first = self.block() if truth else self.skip_block()
            second = self.accept("else") and (self.skip_block() if truth else self.block())
            return first or second or []
        self.call("begin_if", condition)
        first = self.block()
        self.call("enter_branch", False)
        second = self.block() if self.accept("else") else []
        results = (Value * len(first))()
        self.call("end_if", values(first), values(second), results)
        return list(results)

    def read_for(self):
        (counter,), start = self.until("="), self.expression()
        self.accept("to")
        bounds = [start, self.expression()]
        bounds.append(self.expression() if self.accept("step") else self.constant("1"))
        carries = self.accept("carry") and self.accept("(")
        initial, names, _ = self.items(")") if carries else [()] * 3
        variables = (Value * len(initial))(*initial)
        loop, body = Loop(len(initial), variables), self.at
        self.call("begin_for", c.byref(loop), *map(Value, bounds))
        while True:
            self.at = body
            self.names.update(zip([counter, *names], [loop.counter, *variables], strict=True))
            variables[:] = self.block()
            self.call("end_loop", c.byref(loop))
            if not loop.again:
                return list(variables)

    def read_launch(self):
        name = self.until("(")[0]
        arguments, clauses = self.items(")")[0], {}
        while self.tokens[self.at] != "}":
            clause = self.until("(")[0]
            clauses[clause] = self.group(")")
        end, self.at = self.at, self.tokens.index(name) + 2
        declared = [text.split() for text in " ".join(self.until(")")).split(",")]
        names, parameters = [words[-1] for words in declared], (Value * len(arguments))()
        unaliased = (c.c_bool * len(names))(*("restrict" in words for words in declared))
        self.call("begin_kernel", name[1:].encode(), values(arguments), unaliased, parameters)
        self.names.update(zip(names, parameters, strict=True))
        self.block()
        self.at, kernel = end, self.call("end_kernel")
        clauses = values(list(clauses.values()), list(clauses))
        return self.apply("launch", arguments, callee=kernel, clauses=clauses)

    def read_main(self, types):
        while self.accept("cute.import"):
            self.files.append(self.next().strip('"').encode())
        self.at = self.tokens.index("@main") + 2
        declared = [text.split(":") for text in "".join(self.until(")")).split(",") if text]
        arguments = (Argument * len(declared))()
        for argument, (name, *written), given in zip(arguments, declared, types, strict=True):
            argument.name = name[1:].encode()
            if written:
                argument.kind, argument.dtype = INT, (0, int(written[0][1:]), 1, 0)
            else:
                argument.kind, argument.text = TEXT, given.encode()
        parameters = (Value * len(declared))()
        if self.call("begin_function", b"main", arguments, len(declared), None, parameters):
            raise last_error()
        self.names.update(zip([name for name, *_ in declared], parameters, strict=True))
        self.block()
        self.call("end_function", values([]))


def built(source, types):
    """The source that the builder prints for `source`. `types` are its tensors' types."""
    lib = library()
    compiler = c.c_void_p(lib.cute_compiler_create())
    if DEVICE == "cpu":
        lib.cute_compiler_set_target(compiler, b"sm_90a")
    builder = c.c_void_p(lib.cute_builder_create(compiler))
    try:
        FrontEnd(builder, source).read_main(types)
        text = c.c_void_p(lib.cute_builder_print(builder, False))
        if not text:
            raise last_error()
        printed = c.string_at(text).decode()
        lib.cute_string_destroy(text)
        return printed
    finally:
        lib.cute_builder_destroy(builder)
        lib.cute_compiler_destroy(compiler)
