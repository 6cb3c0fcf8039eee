//! Where the letters of other alphabets lie on a keyboard, for terminals that do not say.

/// The letter keys of a US layout, row by row, and then the brackets, which go from file to file in a review.
const US: &str = "qwertyuiopasdfghjklzxcvbnm[]";

/// What other layouts have on those keys. A space stands for a key that has no letter of its own.
const LAYOUTS: [&str; 5] = [
    // Russian
    "йцукенгшщзфывапролдячсмитьхъ",
    // Ukrainian and Belarusian, where they differ from Russian
    "        ў  і               ї",
    // Greek
    " ςερτυθιοπασδφγηξκλζχψωβνμ",
    // Hebrew
    "  קראטוןםפשדגכעיחלךזסבהנמצ",
    // Arabic
    "ضصثقفغعهخحشسيبلاتنمئءؤر ىةجد",
];

/// The letter that a US layout has on the key of `c`, in the same case. Any other character is given back.
pub fn us_key(c: char) -> char {
    if c.is_ascii() {
        return c;
    }
    let small = c.to_lowercase().next().unwrap_or(c);
    let found = LAYOUTS.iter().find_map(|layout| layout.chars().zip(US.chars()).find(|(theirs, _)| *theirs == small));
    match found {
        Some((_, letter)) if small == c => letter,
        Some((_, letter)) => letter.to_ascii_uppercase(),
        None => c,
    }
}

#[cfg(test)]
mod tests {
    use super::us_key;

    #[test]
    fn a_letter_stands_for_its_key() {
        assert_eq!("сВьіψΔμבצؤةéq".chars().map(us_key).collect::<String>(), "cDmscDmcmcméq");
        assert_eq!("хъї\u{62c}\u{62f}".chars().map(us_key).collect::<String>(), "[]][]");
    }
}
