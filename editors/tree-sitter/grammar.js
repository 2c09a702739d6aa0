// The tree-sitter grammar of spmd, with the forms of its standard library.

// From loosest to tightest.
const PREC = {
  return: 0,
  or: 1,
  and: 2,
  not: 3,
  comparison: 4,
  coalesce: 5,
  range: 6,
  bit_or: 7,
  bit_xor: 8,
  bit_and: 9,
  shift: 10,
  sum: 11,
  product: 12,
  sign: 13,
  power: 14,
  suffix: 15,
};

// Keywords only before certain tokens, and names elsewhere.
const CONTEXTUAL = ["test", "enum", "match", "extern", "native", "intrinsic", "get", "handle"];

const UPDATES = ["+=", "-=", "*=", "/=", "//=", "%=", "**=", "@=", "&=", "|=", "^=", "<<=", ">>="];

const separated = (rule, separator) => seq(rule, repeat(seq(separator, rule)));
const commas = (rule) => seq(separated(rule, ","), optional(","));
const lines = (rule, end) => seq(repeat(choice(end, seq(rule, end))), optional(rule));
const oneOf = (rules) => (rules.length === 1 ? rules[0] : choice(...rules));

module.exports = grammar({
  name: "spmd",

  // A newline that ends a statement; see src/scanner.c. Any other is white space.
  externals: ($) => [$._newline],
  extras: ($) => [/\s/, $.comment, $.doc_comment],
  word: ($) => $.identifier,
  supertypes: ($) => [$._expression, $._type, $._pattern],
  // Only its arms tell `match (a, b) { … }` from a call.
  conflicts: ($) => [[$._expression, $.match_expression]],

  rules: {
    source_file: ($) => lines(choice($._item, $._statement), choice($._newline, ";")),

    _item: ($) =>
      choice(
        $.import_item,
        $.constant_item,
        $.function_item,
        $.struct_item,
        $.enum_item,
        $.handle_item,
        $.impl_item,
        $.test_item,
      ),

    import_item: ($) => seq("import", separated($.identifier, ".")),

    constant_item: ($) => seq(optional("pub"), "const", field("name", $.identifier), $._initialiser),

    function_item: ($) =>
      seq(
        repeat($.attribute),
        optional("pub"),
        choice(
          seq($._signature, field("body", $.block)),
          seq(choice("native", "intrinsic"), $._signature),
          seq("extern", field("library", $.string), $._signature),
        ),
      ),

    _signature: ($) =>
      seq(
        optional("get"),
        "fn",
        field("name", $.identifier),
        optional($.type_parameters),
        field("parameters", $.parameters),
        optional($._result),
      ),

    _result: ($) => seq("->", field("result", $._type)),

    attribute: ($) =>
      seq("@", field("name", $.identifier), optional(seq("(", optional(commas($.identifier)), ")"))),

    type_parameters: ($) => seq("<", optional(commas($.type_parameter)), ">"),

    type_parameter: ($) => seq($._type_name, optional(seq(":", separated($._type_name, "+")))),

    parameters: ($) => seq("(", optional(commas($.parameter)), ")"),

    parameter: ($) =>
      seq(
        optional(choice("inout", "lazy", "owned")),
        field("name", choice($.identifier, alias("owned", $.identifier), $.self)),
        optional(seq(":", optional("..."), field("type", $._type))),
        optional(seq("=", field("default", $._expression))),
      ),

    struct_item: ($) =>
      seq(optional("pub"), "struct", field("name", $._type_name), optional($.type_parameters), $.fields),

    fields: ($) => seq("{", lines($.field, choice($._newline, ",")), "}"),

    field: ($) =>
      seq(field("name", $.identifier), ":", field("type", $._type), optional(seq("=", field("default", $._expression)))),

    enum_item: ($) =>
      seq(optional("pub"), "enum", field("name", $._type_name), optional($.type_parameters), $.variants),

    variants: ($) => seq("{", lines($.variant, choice($._newline, ",")), "}"),

    variant: ($) => seq(field("name", $.identifier), optional(seq("(", commas($._type), ")"))),

    handle_item: ($) =>
      seq(
        optional("pub"),
        "handle",
        field("name", $._type_name),
        optional($.type_parameters),
        optional(seq(":", field("parent", $._type))),
      ),

    impl_item: ($) => seq("impl", optional($.type_parameters), field("type", $._type), $.methods),

    methods: ($) => seq("{", lines($.function_item, choice($._newline, ";")), "}"),

    test_item: ($) => seq("test", field("name", $.string), field("body", $.block)),

    _type: ($) =>
      choice($._type_name, $.module_type, $.generic_type, $.tuple_type, $.array_type, $.optional_type, $.function_type),

    _type_name: ($) => alias($.identifier, $.type_identifier),

    module_type: ($) => seq(field("module", $.identifier), ".", $._type_name),

    generic_type: ($) => seq(choice($._type_name, $.module_type), "<", optional(commas($._type)), ">"),

    tuple_type: ($) => seq("(", optional(commas($._type)), ")"),

    array_type: ($) => prec(PREC.suffix, seq($._type, "[", choice(repeat(","), $._type_name), "]")),

    optional_type: ($) => prec(PREC.suffix, seq($._type, "?")),

    function_type: ($) => prec.right(seq("fn", "(", optional(commas($._type)), ")", optional($._result))),

    _pattern: ($) => choice($.identifier, $.tuple_pattern, $.array_pattern, $.variant_pattern, $.literal_pattern),

    variant_pattern: ($) =>
      seq(repeat1(seq($.identifier, ".")), field("name", $.identifier), optional(seq("(", commas($._pattern), ")"))),

    literal_pattern: ($) => choice(seq(optional("-"), $.integer), $.boolean, $.string),

    tuple_pattern: ($) => seq("(", optional(commas($._pattern)), ")"),

    array_pattern: ($) => seq("[", optional(commas($._pattern)), "]"),

    block: ($) => seq("{", lines($._statement, choice($._newline, ";")), "}"),

    _statement: ($) => choice($.declaration, $.assignment, $.while_loop, $.for_loop, $._expression),

    declaration: ($) => seq(choice("let", "var"), field("pattern", $._pattern), $._initialiser),

    _initialiser: ($) => seq(optional(seq(":", field("type", $._type))), "=", field("value", $._expression)),

    assignment: ($) =>
      seq(
        field("target", $._expression),
        field("operator", choice("=", ...UPDATES)),
        field("value", $._expression),
      ),

    while_loop: ($) => seq("while", field("condition", $._condition), field("body", $.block)),

    for_loop: ($) => seq("for", separated($.generator, ","), field("body", $.block)),

    generator: ($) => seq(field("pattern", $._pattern), "in", field("items", $._expression)),

    _condition: ($) => choice($._expression, $.let_condition),

    let_condition: ($) => seq("let", field("pattern", $._pattern), $._initialiser),

    _expression: ($) =>
      choice(
        $.identifier,
        alias(choice(...CONTEXTUAL), $.identifier),
        $.self,
        $.integer,
        $.float,
        $.boolean,
        $.none,
        $.string,
        $.parenthesised,
        $.tuple,
        $.array,
        $.comprehension,
        $.closure,
        $.member,
        $.call,
        $.index,
        $.unwrap,
        $.unary,
        $.binary,
        $.range,
        $.if_expression,
        $.match_expression,
        $.with_expression,
        $.break_expression,
        $.continue_expression,
        $.return_expression,
      ),

    parenthesised: ($) => seq("(", $._expression, ")"),

    tuple: ($) => seq("(", optional(seq($._expression, ",", commas($._expression))), ")"),

    array: ($) => seq("[", optional(commas($._expression)), "]"),

    comprehension: ($) =>
      seq(
        "[",
        field("element", $._expression),
        "for",
        separated($.generator, ","),
        optional(seq("if", field("filter", $._expression))),
        optional(","),
        "]",
      ),

    closure: ($) => seq("fn", field("parameters", $.parameters), optional($._result), field("body", $.block)),

    member: ($) =>
      prec(PREC.suffix, seq(field("value", $._expression), ".", field("name", choice($.identifier, $.integer)))),

    call: ($) => prec(PREC.suffix, seq(field("function", $._expression), $.arguments)),

    arguments: ($) => seq("(", optional(commas(choice($._argument, $.named_argument))), ")"),

    _argument: ($) => choice($._expression, $.inout_argument),

    named_argument: ($) =>
      seq(field("name", choice($.identifier, alias(choice(...CONTEXTUAL), $.identifier))), "=", $._argument),

    inout_argument: ($) => seq("&", $._expression),

    index: ($) => prec(PREC.suffix, seq(field("value", $._expression), $.indexes)),

    indexes: ($) => seq("[", commas(choice($._expression, alias($.open_range, $.range))), "]"),

    open_range: ($) =>
      prec(PREC.range, choice("..", seq($._expression, ".."), seq(choice("..", "..="), $._expression))),

    unwrap: ($) => prec(PREC.suffix, seq($._expression, "!")),

    unary: ($) =>
      choice(
        prec(PREC.not, seq(field("operator", "not"), $._expression)),
        prec(PREC.sign, seq(field("operator", choice("-", "~")), $._expression)),
      ),

    binary: ($) =>
      choice(
        ...[
          [prec.left, PREC.or, ["or"]],
          [prec.left, PREC.and, ["and"]],
          [prec.left, PREC.comparison, ["==", "!=", "<", "<=", ">", ">="]],
          [prec.right, PREC.coalesce, ["??"]],
          [prec.left, PREC.bit_or, ["|"]],
          [prec.left, PREC.bit_xor, ["^"]],
          [prec.left, PREC.bit_and, ["&"]],
          [prec.left, PREC.shift, ["<<", ">>"]],
          [prec.left, PREC.sum, ["+", "-"]],
          [prec.left, PREC.product, ["*", "/", "//", "%", "@"]],
          [prec.right, PREC.power, ["**"]],
        ].map(([group, level, operators]) =>
          group(
            level,
            seq(field("left", $._expression), field("operator", oneOf(operators)), field("right", $._expression)),
          ),
        ),
      ),

    range: ($) => prec.left(PREC.range, seq($._expression, choice("..", "..="), $._expression)),

    if_expression: ($) =>
      prec.right(
        seq(
          "if",
          field("condition", $._condition),
          field("consequence", $.block),
          optional(seq("else", field("alternative", choice($.block, $.if_expression)))),
        ),
      ),

    match_expression: ($) => seq("match", field("subject", $._expression), $.arms),

    arms: ($) => {
      const end = choice($._newline, ",");
      return seq("{", repeat(end), $.arm, repeat(seq(end, optional($.arm))), "}");
    },

    arm: ($) =>
      seq(
        field("pattern", $._pattern),
        optional(seq("if", field("guard", $._expression))),
        "=>",
        field("body", choice($.block, $.assignment, $._expression)),
      ),

    with_expression: ($) => seq("with", field("epoch", $._expression), field("body", $.block)),

    break_expression: (_) => "break",

    continue_expression: (_) => "continue",

    return_expression: ($) => prec.right(PREC.return, seq("return", optional($._expression))),

    string: ($) => {
      const pieces = [$.string_content, $.escape_sequence, $.interpolation];
      const breaks = alias(token.immediate(prec(1, /["\n]/)), $.string_content);
      return choice(
        seq('"', repeat(choice(...pieces)), token.immediate('"')),
        seq('"""', repeat(choice(...pieces, breaks)), alias(token.immediate(prec(2, /"""+/)), '"""')),
      );
    },

    string_content: (_) => token.immediate(prec(1, /[^"\\{}\n]+/)),

    escape_sequence: (_) => token.immediate(/\\[ntr\\"]|\\u\{[0-9a-fA-F]+\}|\{\{|\}\}/),

    interpolation: ($) => seq(token.immediate("{"), $._expression, optional($.format_spec), "}"),

    format_spec: ($) => seq(/:[^{}"\n]*/, repeat(choice($.interpolation, token.immediate(prec(1, /[^{}"\n]+/))))),

    integer: (_) => /[0-9][0-9_]*|0x[0-9a-fA-F_]+|0b[01_]+/,

    float: (_) => /[0-9][0-9_]*(\.[0-9][0-9_]*([eE][+-]?[0-9][0-9_]*)?|[eE][+-]?[0-9][0-9_]*)/,

    boolean: (_) => choice("true", "false"),

    none: (_) => "none",

    self: (_) => "self",

    identifier: (_) => /[_\p{XID_Start}]\p{XID_Continue}*/,

    doc_comment: (_) => /##[^\r\n]*/,

    comment: (_) => /#([^#\r\n][^\r\n]*)?/,
  },
});
