//! Picks the text of a value, has the user's function embed it, and scores it against a query.

use serde_json::Value;

use super::{BoxError, StoreError};

pub(super) type Embed = dyn Fn(&[String]) -> Result<Vec<Vec<f32>>, BoxError> + Send + Sync;

/// The texts that `fields` name in `value`, without repeats.
pub(super) fn texts(value: &Value, fields: &[String]) -> Result<Vec<String>, StoreError> {
    let mut texts = Vec::new();
    for path in fields {
        let found = select(value, path).ok_or_else(|| StoreError::InvalidField(path.clone()))?;
        texts.extend(found.into_iter().filter_map(|value| match value {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }));
    }
    texts.sort_unstable();
    texts.dedup();
    Ok(texts)
}

/// The values at a path such as `parts[*].text`. `None` if the path is malformed.
fn select<'a>(root: &'a Value, path: &str) -> Option<Vec<&'a Value>> {
    let mut found = vec![root];
    if path == "$" {
        return Some(found);
    }
    for step in path.split('.') {
        let mut parts = step.split('[');
        found = match parts.next()? {
            "" if step.is_empty() => return None,
            "" => found,
            "*" => found.into_iter().flat_map(members).collect(),
            name if name.contains(['{', '}', ']']) => return None,
            name => found.into_iter().filter_map(|value| value.get(name)).collect(),
        };
        for index in parts {
            let lists = found.into_iter().filter_map(Value::as_array);
            found = match index.strip_suffix(']')? {
                "*" => lists.flatten().collect(),
                index => {
                    let index: isize = index.parse().ok()?;
                    let start = |list: &[Value]| if index < 0 { list.len() } else { 0 };
                    lists.filter_map(|list| list.get(start(list).checked_add_signed(index)?)).collect()
                }
            };
        }
    }
    Some(found)
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|object| object.values()))
}

/// One vector of length 1 for each text, so that cosine similarity is a dot product. A zero vector stays zero.
pub(super) fn unit_vectors(embed: &Embed, texts: &[String]) -> Result<Vec<Vec<f32>>, StoreError> {
    let invalid = |reason: String| Err(StoreError::Embedding(reason.into()));
    let mut vectors = embed(texts).map_err(StoreError::Embedding)?;
    if vectors.len() != texts.len() {
        return invalid(format!("the function gave {} vectors for {} texts", vectors.len(), texts.len()));
    }
    if vectors.iter().any(|vector| vector.is_empty() || vector.len() != vectors[0].len()) {
        return invalid("the function gave vectors that are empty or of different lengths".into());
    }
    for vector in &mut vectors {
        let norm = vector.iter().map(|x| f64::from(*x).powi(2)).sum::<f64>().sqrt();
        if !norm.is_finite() {
            return invalid("the function gave a vector with NaN or an infinity".into());
        }
        if norm > 0.0 {
            vector.iter_mut().for_each(|x| *x = (f64::from(*x) / norm) as f32);
        }
    }
    Ok(vectors)
}

/// The number of dimensions, then every component, each as four little-endian bytes. Empty for no vectors.
pub(super) fn pack(vectors: &[Vec<f32>]) -> Vec<u8> {
    let dimensions = vectors.first().map(|vector| (vector.len() as u32).to_le_bytes());
    dimensions.into_iter().chain(vectors.iter().flatten().map(|x| x.to_le_bytes())).flatten().collect()
}

/// The similarity of the packed vector that is nearest to `query`, if there is any.
pub(super) fn score(packed: &[u8], query: &[f32]) -> Result<Option<f32>, StoreError> {
    let Some((dimensions, components)) = packed.as_chunks::<4>().0.split_first() else { return Ok(None) };
    let (stored, asked) = (u32::from_le_bytes(*dimensions) as usize, query.len());
    if stored != asked {
        let reason = format!("a stored vector has {stored} dimensions and the query has {asked}; put the items again");
        return Err(StoreError::Embedding(reason.into()));
    }
    let dot = |vector: &[[u8; 4]]| vector.iter().zip(query).fold(0.0, |sum, (a, b)| sum + f32::from_le_bytes(*a) * b);
    Ok(components.chunks_exact(asked).map(dot).max_by(f32::total_cmp))
}
