"""What a definition looks like in each grammar. To add a language, add a row."""

from msgspec import Struct


class Language(Struct, frozen=True):
    """Each field after `endings` is a list of the grammar's node kinds, parted by spaces."""

    grammar: str
    """Its package after `tree_sitter_`, then its function if that is not `language`."""
    endings: str
    types: str
    functions: str
    values: str = ""
    """Constants, variables, fields and prototypes. Those inside a function do not count."""
    groups: str = ""
    """They lend their name to what they hold, but define nothing."""
    closures: str = ""
    """Functions without a name."""
    wrappers: str = ""
    """Their lines belong to the definition inside them."""
    comment: str = "//"
    has_macros: bool = False
    """Any word may stand for anything, so sound code need not parse."""
    keyworded: bool = False
    """A definition's name always follows one of `KEYWORDS`, or starts its line."""


KEYWORDS = (
    r"def(?: self\.)?|class|module|type|fn|struct|enum|union|trait|mod|const|static|mut"
    r"|macro_rules!|function(?: &)?|interface"
)

_SCRIPT_FUNCTIONS = (
    "function_declaration generator_function_declaration method_definition assignment_expression"
    " pair"
)
_SCRIPT_CLOSURES = "arrow_function function_expression generator_function"
_C_TYPES = "struct_specifier union_specifier enum_specifier type_definition"
_C_FUNCTIONS = "function_definition preproc_function_def"
_C_VALUES = "declaration preproc_def enumerator"
_DECLARED_TYPES = "class_declaration interface_declaration enum_declaration"


def _typescript(grammar: str, endings: str) -> Language:
    return Language(
        grammar,
        endings,
        f"{_DECLARED_TYPES} abstract_class_declaration type_alias_declaration internal_module",
        _SCRIPT_FUNCTIONS,
        "variable_declarator public_field_definition function_signature method_signature"
        " abstract_method_signature",
        closures=_SCRIPT_CLOSURES,
        wrappers="export_statement",
    )


LANGUAGES = (
    Language(
        "python",
        ".py .pyi",
        "class_definition type_alias_statement",
        "function_definition",
        "assignment",
        wrappers="decorated_definition",
        comment="#",
        keyworded=True,
    ),
    Language(
        "javascript",
        ".js .jsx .mjs .cjs",
        "class_declaration",
        _SCRIPT_FUNCTIONS,
        "variable_declarator field_definition",
        closures=_SCRIPT_CLOSURES,
        wrappers="export_statement",
    ),
    _typescript("typescript:language_typescript", ".ts .mts .cts"),
    _typescript("typescript:language_tsx", ".tsx"),
    Language(
        "go",
        ".go",
        "type_spec type_alias",
        "function_declaration method_declaration",
        "const_spec var_spec method_elem",
        closures="func_literal",
    ),
    Language(
        "rust",
        ".rs",
        "struct_item enum_item union_item trait_item type_item",
        "function_item macro_definition",
        "const_item static_item function_signature_item",
        groups="impl_item mod_item",
        keyworded=True,
    ),
    Language(
        "java",
        ".java",
        f"{_DECLARED_TYPES} record_declaration annotation_type_declaration",
        "method_declaration constructor_declaration",
        "field_declaration constant_declaration enum_constant",
    ),
    Language("c", ".c", _C_TYPES, _C_FUNCTIONS, _C_VALUES, has_macros=True),
    Language(
        "cpp",
        ".h .cc .cpp .cxx .hh .hpp .hxx .tcc",
        f"{_C_TYPES} class_specifier alias_declaration concept_definition",
        _C_FUNCTIONS,
        f"{_C_VALUES} field_declaration",
        groups="namespace_definition",
        closures="lambda_expression",
        wrappers="template_declaration",
        has_macros=True,
    ),
    Language(
        "c_sharp",
        ".cs",
        f"{_DECLARED_TYPES} struct_declaration record_declaration delegate_declaration",
        "method_declaration constructor_declaration property_declaration local_function_statement",
        "variable_declarator enum_member_declaration",
        groups="namespace_declaration",
    ),
    Language(
        "ruby",
        ".rb .rake",
        "class module",
        "method singleton_method",
        "assignment",
        closures="do_block block",
        comment="#",
        keyworded=True,
    ),
    Language(
        "php:language_php",
        ".php",
        f"{_DECLARED_TYPES} trait_declaration",
        "function_definition method_declaration",
        "const_element",
        keyworded=True,
    ),
)
BY_ENDING = {ending: language for language in LANGUAGES for ending in language.endings.split()}


def language_of(name: str) -> Language | None:
    return BY_ENDING.get(name[name.rfind(".") :].lower())
