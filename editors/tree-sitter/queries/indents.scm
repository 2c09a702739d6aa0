; In the form that Helix reads.

[
  (block)
  (fields)
  (variants)
  (arms)
  (methods)
  (parameters)
  (arguments)
  (indexes)
  (parenthesised)
  (tuple)
  (array)
  (comprehension)
] @indent

["}" ")" "]"] @outdent
