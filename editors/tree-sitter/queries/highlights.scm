; Later patterns win. Each capture's name, or a prefix of it, is known to both Neovim and Helix.

(identifier) @variable
((identifier) @type (#match? @type "^_?[A-Z]"))
((identifier) @constant (#match? @constant "^_?[A-Z][A-Z0-9_]+$"))
((identifier) @variable.builtin (#any-of? @variable.builtin "world" "comm_self" "rank" "size" "args"))
(self) @variable.builtin

(type_identifier) @type
((type_identifier) @type.builtin (#any-of? @type.builtin "int" "float" "f32" "i8" "i16" "i32" "u8" "u16" "u32" "u64" "complex" "bool" "str"))

(parameter name: (identifier) @variable.parameter)
(named_argument name: (identifier) @variable.parameter)
(field name: (identifier) @variable.other.member)
(member name: (identifier) @variable.other.member)
(constant_item name: (identifier) @constant)

(function_item name: (identifier) @function)
(call function: (identifier) @function)
(call function: (member name: (identifier) @function.method))
((call function: (identifier) @constructor) (#match? @constructor "^_?[A-Z]"))

(variant name: (identifier) @type.enum.variant)
(variant_pattern name: (identifier) @type.enum.variant)

[(integer) (float)] @constant.numeric
[(boolean) (none)] @constant.builtin
[(string_content) "\"" "\"\"\""] @string
(escape_sequence) @string.special.escape
(format_spec) @string.special
(comment) @comment
(doc_comment) @comment.documentation

["const" "fn" "impl" "inout" "lazy" "let" "pub" "struct" "var"] @keyword
["test" "enum" "extern" "native" "intrinsic" "get" "handle" "owned"] @keyword
["if" "else" "match" "for" "in" "while" "with" "return" (break_expression) (continue_expression)] @keyword.control
"import" @keyword.control.import

(binary operator: _ @operator)
(unary operator: _ @operator)
(assignment operator: _ @operator)
["=" ".." "..=" "!" "?" "&" "->" "=>"] @operator
["and" "or" "not"] @keyword.operator

["(" ")" "[" "]" "{" "}"] @punctuation.bracket
["," "." ":" ";"] @punctuation.delimiter
(interpolation ["{" "}"] @punctuation.special)

(attribute "@" @attribute name: (identifier) @attribute)
