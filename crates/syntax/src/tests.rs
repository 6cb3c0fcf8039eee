use super::*;

fn pieces(lexer: &mut Lexer, line: &str) -> Vec<(String, Class)> {
    let mut pieces = Vec::new();
    lexer.read(line, |text, class| pieces.push((text.to_owned(), class)));
    assert_eq!(pieces.iter().map(|(text, _)| text.as_str()).collect::<String>(), line);
    pieces
}

/// Each `yes` in the source must be code, and no `not` may be. A lexer that joins at any line must agree.
#[track_caller]
fn check(name: &str, source: &str) {
    let mut lexer = Lexer::new(name);
    for line in source.lines() {
        let mut joining = lexer.inside(&lexer.opener());
        let whole = pieces(&mut lexer, line);
        assert_eq!(pieces(&mut joining, line), whole, "{line}");
        for (text, class) in whole {
            assert!(!text.contains(if class == Class::Code { "not" } else { "yes" }), "{text} is {class:?} in {line}");
        }
    }
}

#[test]
fn comments_and_strings_end_where_their_language_says() {
    check("my file.py", "yes \"\"\"not\nnot \\\"\"\" é\nnot\"\"\" yes # \"\"\" not\nyes '\"\"\"' yes");
    check("a.rs", "yes /* /* not\n*/ not\n*/ yes '\"' '\\\"' &'a yes \"not\nnot\" yes r#\"\nnot \" \\\"# yes");
    check("a.ts", "yes(/[/`]\\/*/, `not\n\\` not\n`) yes / 2 /* not\nnot */ yes(// ` not\nyes");
    check("a.go", "yes `not\nnot \\` yes");
    check("a.cpp", "yes R\"x(not\n)\" not\n)x\" yes");
    check("a.sh", "yes <<-'END' yes\nnot it's\n\tEND\nyes \\' $((1<<n)) <<<a 'not\nnot' yes $# yes\nyes");
    check("a.rb", "yes << yes <<~SQL\nnot\nSQL\n=begin\nnot\n=end\nyes");
    check("a.php", "yes <<<EOT\nnot\nEOT;\nyes");
    check("a.lua", "yes --[[ not\nnot ]] yes");
    check("a.kt", "yes \"\"\"\nnot \\\"\"\" yes");
    check("a.html", "yes <!-- not\nnot --> yes");
}

#[test]
fn any_short_run_of_marks_is_read_whole_and_can_be_joined() {
    let marks = ["\"", "'", "\\", "/*", "*/", "é", "r#", "<<A", "`", "\n", "/"];
    for name in ["rs", "py", "js", "sh", "cpp", "rb"] {
        for number in 0..marks.len().pow(4) {
            let source: String = (0..4).map(|place| marks[number / marks.len().pow(place) % marks.len()]).collect();
            check(name, &(source + "\né */\""));
        }
    }
}
