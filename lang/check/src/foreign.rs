//! What to write in place of a name from MPI, mpi4py, NumPy, Python or C.

use spmd_syntax::{Diagnostic, Span, ast};

use crate::items::{FnSignature, Items, Namespace, ScopeId, is_hidden};
use crate::library::LangItem;
use crate::tree::FunctionId;
use crate::types::Type;

pub(crate) enum Advice {
    /// The same thing has this name here.
    Replace(String),
    Explain(String),
}

/// Foreign names, and what is said of each.
type AdviceTable = &'static [(&'static [&'static str], &'static str)];

const VALUES: AdviceTable = &[
    (&["True", "TRUE"], "true"),
    (&["False", "FALSE"], "false"),
    (&["None", "null", "NULL", "nil", "nullptr", "MPI_PROC_NULL", "MPI_COMM_NULL"], "none"),
    (&["println", "puts", "echo"], "print"),
    (&["panic", "raise"], "fail"),
    (&["fabs"], "abs"),
    (&["fmin"], "min"),
    (&["fmax"], "max"),
    (&["arcsin"], "asin"),
    (&["arccos"], "acos"),
    (&["arctan"], "atan"),
    (&["arctan2"], "atan2"),
    (&["minimum"], "min"),
    (&["maximum"], "max"),
    (&["absolute", "cabs"], "abs"),
    (&["clip"], "clamp"),
    (&["rint", "nearbyint"], "round"),
    (&["fix"], "trunc"),
    (&["signum", "sgn"], "sign"),
    (&["tgamma"], "gamma"),
    (&["gammaln"], "lgamma"),
    (&["isinf"], "is_inf"),
    (&["isfinite"], "is_finite"),
    (&["bitwise_count", "__builtin_popcount"], "popcount"),
    (&["concatenate"], "concat"),
    (&["getenv"], "env"),
    (&["DBL_EPSILON"], "EPSILON"),
    (&["set", "HashSet"], "Set"),
    (&["deque", "VecDeque"], "Queue"),
    (&["heapq", "BinaryHeap", "PriorityQueue"], "Heap"),
    (&["ln"], "log"),
    (&["isnan"], "is_nan"),
    (&["M_PI"], "PI"),
    (&["INFINITY"], "INF"),
    (&["atoi", "int64"], "int"),
    (&["atof", "double", "float64"], "float"),
    (&["int32"], "i32"),
    (&["float32"], "f32"),
    (&["dict", "HashMap"], "Map"),
    (&["this"], "self"),
    (&["comm", "MPI_COMM_WORLD"], "world"),
    (&["MPI_COMM_SELF"], "comm_self"),
    (&["MPI_ANY_SOURCE", "MPI_ANY_TAG"], "ANY"),
];

const IDIOMS: AdviceTable = &[
    (&["range", "arange", "xrange"], "a range is written `0..n`, and one with a step `(a..b).by(step)`"),
    (&["printf", "fprintf"], "write `print(\"x is {x:.2f}\")`: a string inserts what stands in braces"),
    (&["format", "sprintf"], "a string inserts what stands in braces: `\"x is {x:.2f}\"`"),
    (&["pow", "power"], "write `x ** y`"),
    (&["exp2"], "write `2 ** x`, with a float on either side"),
    (&["exp10"], "write `10 ** x`, with a float on either side"),
    (&["square", "sqr"], "write `x ** 2`"),
    (&["asinh", "arcsinh"], "write `copysign(log1p(abs(x) + x * x / (1 + hypot(1, x))), x)`"),
    (&["acosh", "arccosh"], "write `log(x + sqrt(x - 1) * sqrt(x + 1))`"),
    (&["atanh", "arctanh"], "write `(log1p(x) - log1p(-x)) / 2`"),
    (&["fmod", "mod", "remainder"], "write `x % y`, which has the sign of `y`; C's `fmod` has that of `x`"),
    (&["ldexp", "scalbn"], "write `x * 2.0 ** n`"),
    (&["radians", "deg2rad"], "write `x * PI / 180`"),
    (&["degrees", "rad2deg"], "write `x * 180 / PI`"),
    (&["angle", "carg", "phase"], "write `atan2(z.im, z.re)`"),
    (&["real", "imag", "conj", "conjugate", "creal", "cimag"], "write `z.re`, `z.im` or `z.conj()`"),
    (&["lcm"], "write `abs(a // gcd(a, b) * b)`"),
    (&["factorial"], "multiply in a loop, or write `gamma(n + 1)` for a float"),
    (&["diff"], "write `a[1..] - a[..a.len - 1]`"),
    (&["where"], "write `[if … { x } else { y } for …]`, or `a.filter(f)` to select"),
    (&["std", "variance"], STANDARD_DEVIATION),
    (&["median"], MEDIAN),
    (&["eye", "identity"], "write `linalg.identity(n)`, after `import std.linalg`"),
    (
        &["norm", "solve", "inv", "det", "cholesky", "qr", "svd", "eigh", "lstsq"],
        "it is in `std.linalg`: `import std.linalg`, and write `linalg.` before it",
    ),
    (&["matmul"], "write `a @ b`"),
    (&["ifft"], "write `fft.ifft(a)`, after `import std.fft`"),
    (
        &["loadtxt", "genfromtxt", "read_csv"],
        "`io.read_matrix` reads numbers, and `io.read_table` any cells: `import std.io`",
    ),
    (
        &["randn", "gauss", "normal", "default_rng"],
        "make a generator, `var r = Random(seed)`, and draw `r.normal()`",
    ),
    (&["prod"], "multiply in a loop; `PROD` is the op that multiplies in a reduction"),
    (&["rand"], "`random()` gives a float from 0 up to 1, and `random_int(0..n)` an integer"),
    (&["randint", "randrange"], "write `random_int(a..b)`, which leaves out `b`, or `random_int(a..=b)`"),
    (&["exit", "quit"], "`return` at top level ends this rank, and `abort(status)` ends every rank at once"),
    (
        &["argv", "argc"],
        "`args` leaves out the program's name: `argv[1]` is `args[0]`, and `argc` is `args.len + 1`",
    ),
    (&["full"], "write `fill(value, n)`, with the value first"),
    (&["swap"], "write `(a, b) = (b, a)`"),
    (&["ones"], "write `fill(1.0, n)`"),
    (&["malloc", "calloc"], "make an array with `zeros(n)` or `fill(value, n)`; it frees itself"),
    (
        &["list", "array", "vec"],
        "an array is written `[1, 2, 3]`, and a range becomes one with `.to_array()`",
    ),
    (&["Some"], "write the value alone: it becomes an optional by itself"),
    (&["bool"], "compare the value, as in `x != 0`"),
    (&["io"], "import it first: `import std.io`"),
    (&["fft"], "import it first: `import std.fft`"),
    (&["linalg"], "import it first: `import std.linalg`"),
    (&["parallel"], "import it first: `import std.parallel`"),
    (&["plot", "plt"], "import it first: `import std.plot`"),
    (&["pass"], "a block can be empty: `{ }`"),
    (&["np", "numpy", "math"], "arrays and the math functions are always in scope: `zeros(n, m)`, `sqrt(x)`"),
    (&["MPI", "mpi4py"], "MPI is built in: `world` is `MPI.COMM_WORLD`, and ops are `SUM`, `MAX` and so on"),
    (&["MPI_Init", "MPI_Init_thread", "MPI_Finalize"], "leave it out: every rank starts and ends by itself"),
    (&["MPI_IN_PLACE"], "a collective gives its result: `x = world.allreduce(x, SUM)`"),
    (&["MPI_STATUS_IGNORE"], "leave it out: `recv` gives only the value, and `recv_status` its status too"),
    (&["MPI_INT", "MPI_LONG", "MPI_FLOAT", "MPI_DOUBLE", "MPI_CHAR", "MPI_BYTE"], DATATYPES),
];

const STANDARD_DEVIATION: &str =
    "the variance is `((a - a.mean()) ** 2).mean()`, and its `sqrt` the standard deviation";
const MEDIAN: &str = "sort the array, and take the mean of its elements `(a.len - 1) // 2` and `a.len // 2`";
const DATATYPES: &str = "leave it out: any data is a message, and it carries its own type and shape";

const TYPES: AdviceTable = &[
    (&["double", "f64", "float64", "real"], "float"),
    (&["long", "i64", "int64", "usize", "size_t", "integer"], "int"),
    (&["int32"], "i32"),
    (&["float32"], "f32"),
    (&["byte", "uint8"], "u8"),
    (&["int8"], "i8"),
    (&["short", "int16"], "i16"),
    (&["uint16"], "u16"),
    (&["unsigned", "uint32"], "u32"),
    (&["uint64"], "u64"),
    (&["string", "String", "char"], "str"),
    (&["boolean"], "bool"),
    (&["void"], "()"),
    (&["dict", "HashMap"], "Map"),
    (&["MPI_Win", "Win"], "Window"),
];

const TYPE_IDIOMS: AdviceTable = &[
    (
        &["list", "List", "Vec", "vector", "Array", "array", "ndarray"],
        "an array type is written `int[]` or `float[,]`",
    ),
    (&["Option", "Optional"], "an optional type is written `int?`"),
    (&["tuple", "Tuple"], "a tuple type is written `(int, float)`"),
    (&["MPI_Datatype"], DATATYPES),
];

/// The first name on the right that the type has is the one offered.
const MEMBERS: &[(&[&str], &[&str])] = &[
    (&["append", "push_back", "add", "push", "insert"], &["push", "add"]),
    (&["popleft", "pop_front"], &["pop"]),
    (&["appendleft"], &["push_front"]),
    (&["discard"], &["remove"]),
    (&["removeprefix"], &["strip_prefix"]),
    (&["removesuffix"], &["strip_suffix"]),
    (&["substring", "substr"], &["slice"]),
    (&["conjugate"], &["conj"]),
    (&["random"], &["uniform"]),
    (&["standard_normal", "gauss"], &["normal"]),
    (&["integers", "randrange"], &["below"]),
    (&["random_raw"], &["bits"]),
    (&["length", "size", "count"], &["len", "size"]),
    (&["index", "find", "index_of"], &["index_of", "find"]),
    (&["includes", "has", "has_key", "contains_key"], &["contains"]),
    (&["step_by"], &["by"]),
    (&["strip"], &["trim"]),
    (&["splitlines"], &["lines"]),
    (&["to_lowercase"], &["lower"]),
    (&["to_uppercase"], &["upper"]),
    (&["ravel"], &["flatten"]),
    (&["T"], &["transpose"]),
    (&["tolist", "collect"], &["to_array"]),
    (&["real"], &["re"]),
    (&["imag"], &["im"]),
];

const ARRAY_IDIOMS: AdviceTable = &[
    (&["std", "variance"], STANDARD_DEVIATION),
    (&["median"], MEDIAN),
    (&["first", "last"], "write `a[0]` or `a[a.len - 1]`"),
    (&["reverse"], "write `a = a.reversed()`"),
    (&["is_empty", "empty"], "write `a.len == 0`"),
    (&["copy", "clone"], "leave it out: an assignment is a copy"),
    (&["swap"], "write `(a[i], a[j]) = (a[j], a[i])`"),
];

/// For each standard module, its names for NumPy's, SciPy's, pandas' and Matplotlib's, and what to write for those it lacks.
const MODULES: &[(&str, AdviceTable, AdviceTable)] = &[
    (
        "std.linalg",
        &[(&["eye"], "identity")],
        &[
            (
                &["eig", "eigvals"],
                "`eigh` takes a symmetric matrix; for any other, call LAPACK's `dgeev_` through `extern`",
            ),
            (&["eigvalsh"], "write `linalg.eigh(a).0`"),
            (&["svdvals"], "write `linalg.svd(a).1`"),
            (&["pinv"], "`linalg.lstsq(a, b)` is the pseudo-inverse times `b`"),
            (&["matrix_rank"], "count the singular values, `linalg.svd(a).1`, that are above a tolerance"),
            (&["cond"], "divide the first of the singular values, `linalg.svd(a).1`, by the last"),
            (&["trace"], "write `[a[i, i] for i in 0..a.rows].sum()`"),
            (&["lu", "lu_factor", "lu_solve"], "`solve`, `inv` and `det` factorise the matrix themselves"),
        ],
    ),
    (
        "std.fft",
        &[],
        &[
            (&["fft2", "fftn"], "transform one axis after another: `fft.fft(fft.fft(a, 0), 1)`"),
            (&["ifft2", "ifftn"], "transform one axis after another: `fft.ifft(fft.ifft(a, 0), 1)`"),
            (&["rfft"], "write `fft.fft(complex(a, 0))[..a.len // 2 + 1]`"),
            (&["irfft"], "write `fft.ifft(a).re`, of the whole spectrum"),
            (&["fftfreq"], "write `[((k + n // 2) % n - n // 2) / n for k in 0..n]`"),
            (&["fftshift"], "write `a[[(k - a.len // 2) % a.len for k in 0..a.len]]`"),
            (&["ifftshift"], "write `a[[(k + a.len // 2) % a.len for k in 0..a.len]]`"),
        ],
    ),
    (
        "std.io",
        &[
            (&["read_csv"], "read_table"),
            (&["loadtxt", "genfromtxt"], "read_matrix"),
            (&["savetxt"], "write_matrix"),
            (&["mmread"], "read_mtx"),
        ],
        &[(
            &["savez", "savez_compressed"],
            "save each array to its own `.npy` file, with `io.save(path, a)`",
        )],
    ),
    (
        "std.plot",
        &[(&["hist"], "histogram"), (&["plot"], "lines"), (&["imshow", "matshow", "pcolormesh"], "heatmap")],
        &[
            (&["loglog", "semilogx", "semilogy"], "pass `log_x = true` or `log_y = true` to `plot.lines`"),
            (
                &["title", "xlabel", "ylabel"],
                "pass `title`, `x_label` or `y_label` to the function that draws",
            ),
            (
                &["show", "savefig", "figure"],
                "each function writes a whole picture, to the path that it is given",
            ),
        ],
    ),
];

impl Advice {
    pub fn apply(self, diagnostic: Diagnostic, span: Span) -> Diagnostic {
        match self {
            Advice::Replace(name) => diagnostic.help(format!("here that is `{name}`")).fix(span, name),
            Advice::Explain(text) => diagnostic.help(text),
        }
    }
}

/// For a name used as a value or called.
pub(crate) fn value_name(items: &Items, name: &str) -> Option<Advice> {
    listed(VALUES, IDIOMS, name).or_else(|| {
        let rest = name.strip_prefix("MPI_")?;
        let by_name =
            || !is_hidden(rest) && items.lookup(ScopeId::PRELUDE, Namespace::Values, rest).is_some();
        let advice = match mpi_function(items, |mpi| mpi.eq_ignore_ascii_case(name)).first() {
            Some(&id) if items.signature(id).attributes.op.is_some() => {
                Advice::Replace(items.signature(id).name().into())
            }
            Some(&id) => Advice::Explain(format!("here that is {}", usage(items, id))),
            None if by_name() => Advice::Replace(rest.into()),
            None if rest.starts_with("Type_") => Advice::Explain(DATATYPES.into()),
            None => Advice::Explain(format!("`spmd doc {name}` says what to use in its place")),
        };
        Some(advice)
    })
}

/// For a name that a module does not have.
pub(crate) fn module_item(module: &str, name: &str) -> Option<Advice> {
    let (_, replacements, idioms) = MODULES.iter().find(|row| row.0 == module)?;
    listed(replacements, idioms, name)
}

/// For the name of a method that stands for an MPI function, used without its receiver.
pub(crate) fn bare_method(items: &Items, name: &str) -> Option<Advice> {
    let methods = items.mpi_names().into_iter().filter(|&(id, _)| items.signature(id).name() == name);
    let usage = methods.map(|(id, _)| usage(items, id)).find(|usage| usage.starts_with("`world."))?;
    Some(Advice::Explain(format!("it is a method of communicators: {usage}")))
}

/// The library's twin of a function that gives a value, which fills a place instead and takes optional ranks.
pub(crate) fn filling_twin<'a>(items: &'a Items, name: &str) -> Option<&'a FnSignature> {
    let mut twins = items.mpi_names().into_iter().map(|(id, _)| items.signature(id));
    twins.find(|twin| twin.name().strip_suffix("_into") == Some(name))
}

/// How to get the value of a library function that MPI gives a buffer to fill, which is named `buffer` here.
pub(crate) fn without_buffer(items: &Items, id: FunctionId, buffer: &str) -> Option<String> {
    let signature = items.signature(id);
    let request = items.lang.argument(&signature.result, LangItem::Request);
    let value = request.unwrap_or(&signature.result);
    let fills =
        signature.syntax().parameters.iter().any(|parameter| parameter.mode == ast::PassingMode::Inout);
    if signature.mpi().next().is_none() || *value == Type::Unit || fills || signature.attributes.op.is_some()
    {
        return None;
    }
    let keep = |source: &str| match value {
        Type::Parameter(_) => format!("`{buffer} = {source}`"),
        Type::Optional(_) => format!("`if let result = {source} {{ … }}`"),
        _ => format!("`let result = {source}`"),
    };
    let (name, call) = (signature.name(), call_text(items, id));
    let call = if is_on_world(items, id) {
        format!("world.{call}")
    } else if signature.owner().is_some() {
        format!("….{call}")
    } else {
        call
    };
    let twin = filling_twin(items, name).map(|twin| format!("; `{}` fills a place", twin.name()));
    Some(match request {
        Some(_) => format!(
            "its request gives the value: `let request = {call}`, and later {}",
            keep("request.wait()")
        ),
        None => format!("it gives its value as a result: {}{}", keep(&call), twin.unwrap_or_default()),
    })
}

pub(crate) fn type_name(items: &Items, name: &str) -> Option<Advice> {
    listed(TYPES, TYPE_IDIOMS, name).or_else(|| {
        let rest = name.strip_prefix("MPI_").filter(|rest| !is_hidden(rest))?;
        items.lookup(ScopeId::PRELUDE, Namespace::Types, rest).map(|_| Advice::Replace(rest.into()))
    })
}

/// What to write for a member that `ty` has under no name.
pub(crate) fn member_idiom(
    items: &Items,
    ty: &Type,
    name: &str,
    has_arguments: bool,
) -> Option<&'static str> {
    match (ty, name) {
        (Type::Array(..), _) => look_up(ARRAY_IDIOMS, name),
        (Type::Str, "count") if has_arguments => Some("write `text.split(part).len - 1`"),
        (Type::Str, "join") => Some("the array comes first: `items.join(separator)`"),
        (_, "items" | "entries") if items.lang.is(ty, LangItem::Map) => {
            Some("loop over the map itself: `for (key, value) in m`")
        }
        _ => None,
    }
}

/// Which of a type's `members` is meant by `name`. Fields have no function.
pub(crate) fn member_name<'a>(
    items: &Items,
    name: &str,
    members: &[(&'a str, Option<FunctionId>)],
) -> Option<&'a str> {
    let find = |wanted: &str| {
        members.iter().find(|(each, _)| each.eq_ignore_ascii_case(wanted)).map(|(each, _)| *each)
    };
    let synonyms = MEMBERS.iter().filter(|(foreign, _)| foreign.contains(&name)).flat_map(|(_, ours)| *ours);
    // mpi4py drops the `MPI_` and the kind of object, and may turn the words round: `Create_cart`.
    let plain =
        name.strip_prefix("MPI_").or(name.strip_prefix("Get_")).or(name.strip_prefix("get_")).unwrap_or(name);
    let stands_for = mpi_function(items, |mpi| words(mpi) == words(plain));
    let by_attribute = || {
        members.iter().find(|(_, id)| id.is_some_and(|id| stands_for.contains(&id))).map(|(each, _)| *each)
    };
    synonyms.copied().find_map(find).or_else(|| find(plain)).or_else(by_attribute)
}

fn listed(replacements: AdviceTable, idioms: AdviceTable, name: &str) -> Option<Advice> {
    let find = |table| look_up(table, name).map(String::from);
    find(replacements).map(Advice::Replace).or_else(|| find(idioms).map(Advice::Explain))
}

fn look_up(table: AdviceTable, name: &str) -> Option<&'static str> {
    table.iter().find(|(names, _)| names.contains(&name)).map(|row| row.1)
}

fn mpi_function(items: &Items, matches: impl Fn(&str) -> bool) -> Vec<FunctionId> {
    items.mpi_names().into_iter().filter(|(_, mpi)| matches(mpi)).map(|(id, _)| id).collect()
}

/// The words of a name that say what it does, sorted.
fn words(name: &str) -> Vec<String> {
    let all = name.split('_').map(str::to_ascii_lowercase);
    let mut words: Vec<_> =
        all.filter(|word| !["mpi", "comm", "win", "group", "get"].contains(&word.as_str())).collect();
    words.sort_unstable();
    if words.is_empty() { vec![name.into()] } else { words }
}

/// How a use of a library function looks: `` `world.send(value, dest, tag)` ``.
fn usage(items: &Items, id: FunctionId) -> String {
    let (signature, call) = (items.signature(id), call_text(items, id));
    match signature.owner() {
        None => format!("`{call}`"),
        Some(_) if is_on_world(items, id) => format!("`world.{call}`"),
        Some(owner) => format!("`.{call}` on a `{}`", items.type_text(owner, &signature.generics)),
    }
}

/// `send(value, dest, tag)`, or `rank` for a getter.
pub(crate) fn call_text(items: &Items, id: FunctionId) -> String {
    let syntax = items.signature(id).syntax();
    let parameters = syntax.parameters.iter().filter(|parameter| !parameter.is_self()).map(|parameter| {
        let sign = if parameter.mode == ast::PassingMode::Inout { "&" } else { "" };
        format!("{sign}{}", parameter.name.text)
    });
    let brackets = if syntax.getter {
        String::new()
    } else {
        format!("({})", parameters.collect::<Vec<_>>().join(", "))
    };
    format!("{}{brackets}", syntax.name.text)
}

fn is_on_world(items: &Items, id: FunctionId) -> bool {
    let Some(world) = items.lang.function(LangItem::World) else {
        return false;
    };
    let owner = items.signature(id).owner();
    items.lineage(&items.signature(world).result, &[]).any(|ty| Some(&ty) == owner)
}
