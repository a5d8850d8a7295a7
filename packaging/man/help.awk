# Turns the help that CLI11 prints into the sections of a man page named `page`. A tab stands for each break
# within an entry.

function escaped(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  return "\\&" text
}

NR == 1 {
  summary = $0
  sub(/[.;]( .*)?$/, "", summary)
  printf ".SH NAME\n%s \\- %s\n", page, escaped(tolower(substr(summary, 1, 1)) substr(summary, 2))
}

!has_usage && !/^Usage: / {
  description = description " " $0
  next
}

/^Usage: / {
  has_usage = 1
  sub(/^Usage: [^ ]*/, "ixfs")
  sub(/\.? *$/, ".", description)
  printf ".SH SYNOPSIS\n%s\n.SH DESCRIPTION\n%s\n", escaped($0), escaped(substr(description, 2))
  next
}

/^[A-Z][^:]*:$/ {
  sub(/^Positionals/, "Arguments")
  sub(/^Subcommands/, "Commands")
  printf ".SH \"%s\"\n", toupper(substr($0, 1, length($0) - 1))
  next
}

# An entry. Its description starts in column 31, or after a tab if the term is longer than that.
/^  [^ ]/ {
  end = match($0, /^  [^ ]([^ \t]| [^ ])*\t/) ? RLENGTH : 30
  term = substr($0, 3, end - 3)
  text = substr($0, end + 1)
  if (match(term, / (Needs|Excludes): /)) {
    text = text " (" substr(term, RSTART + 1) ")"
    term = substr(term, 1, RSTART - 1)
  }
  gsub(/ TEXT| REQUIRED|\{[a-z]*\}| +$/, "", term)
  sub(/,-/, ", -", term)
  gsub(/\t/, " ", text)
  gsub(/ +\)/, ")", text)
  printf ".TP\n\\fB%s\\fR\n%s\n", escaped(term), escaped(text)
  next
}

/[^ ]/ {
  print ".PP\n" escaped($0)
}
