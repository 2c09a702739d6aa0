-- Sets Neovim up for spmd: the file type, highlighting, indentation and the language server.

local editors = vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(debug.getinfo(1, "S").source:sub(2))))
local grammar = vim.fs.joinpath(editors, "tree-sitter")

vim.filetype.add({ extension = { spmd = "spmd" } })

vim.lsp.config("spmd", { cmd = { "spmd", "lsp" }, filetypes = { "spmd" } })
vim.lsp.enable("spmd")

local function start_highlighting(buffer)
  local parser = vim.fs.joinpath(grammar, "spmd.so")
  if not vim.uv.fs_stat(parser) then
    local advice = "spmd: for highlighting, run `tree-sitter generate && tree-sitter build -o spmd.so` in "
    return vim.notify_once(advice .. grammar, vim.log.levels.WARN)
  end
  vim.treesitter.language.add("spmd", { path = parser })
  local highlights = vim.fn.readfile(vim.fs.joinpath(grammar, "queries", "highlights.scm"))
  vim.treesitter.query.set("spmd", "highlights", table.concat(highlights, "\n"))
  vim.treesitter.start(buffer, "spmd")
end

-- One step in after a line that opens a bracket, and one step out for a line that closes one.
function _G.spmd_indent()
  local previous = vim.fn.prevnonblank(vim.v.lnum - 1)
  local code = vim.fn.getline(previous):gsub('"[^"]*"', '""'):gsub("#.*", "")
  local opens = code:match("[{(%[]%s*$") and 1 or 0
  local closes = vim.fn.getline(vim.v.lnum):match("^%s*[})%]]") and 1 or 0
  return math.max(0, vim.fn.indent(previous) + (opens - closes) * vim.fn.shiftwidth())
end

vim.api.nvim_create_autocmd("FileType", {
  group = vim.api.nvim_create_augroup("spmd", {}),
  pattern = "spmd",
  callback = function(event)
    local options = vim.bo[event.buf]
    options.commentstring = "# %s"
    options.comments = "b:##,b:#"
    options.expandtab = true
    options.shiftwidth = 4
    options.indentexpr = "v:lua.spmd_indent()"
    options.indentkeys = "0},0),0],o,O,!^F"
    start_highlighting(event.buf)
  end,
})
