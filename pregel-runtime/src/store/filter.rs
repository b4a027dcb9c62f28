//! Conditions on the fields of a stored value.

use std::cmp::Ordering;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Number, Value};

use super::StoreError;

/// Conditions on the fields of a value, all of which must hold. A missing field counts as null.
///
/// Numbers are ordered with numbers and strings with strings. Any other pair fails an ordering condition.
///
/// ```
/// use pregel_runtime::store::Filter;
/// use serde_json::json;
///
/// let typed = Filter::new().eq("kind", "note").gte("stars", 4);
/// let parsed = Filter::from_json(&json!({"kind": "note", "stars": {"$gte": 4}}))?;
/// let value = json!({"kind": "note", "stars": 5});
/// assert!(typed.matches(&value) && parsed.matches(&value));
/// # Ok::<(), pregel_runtime::store::StoreError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Filter(Vec<(String, Condition)>);

#[derive(Clone, Debug)]
enum Condition {
    Eq(Value),
    Ne(Value),
    Order(fn(Ordering) -> bool, Value),
    All(Vec<Condition>),
    Object(Filter),
    /// A list of this length, each member of which meets the condition in its place.
    List(Vec<Condition>),
}

impl Filter {
    /// A filter that every value passes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads LangGraph's form: an object of fields, each with a value, a nested filter, or an object of the operators
    /// `$eq`, `$ne`, `$gt`, `$gte`, `$lt` and `$lte`.
    ///
    /// # Errors
    /// [`StoreError::InvalidFilter`] if it is not an object, or has an unknown operator.
    pub fn from_json(filter: &Value) -> Result<Self, StoreError> {
        Self::from_fields(filter.as_object().ok_or_else(|| StoreError::InvalidFilter("it must be an object".into()))?)
    }

    fn from_fields(fields: &Map<String, Value>) -> Result<Self, StoreError> {
        fields.iter().try_fold(Self::new(), |filter, (field, json)| Ok(filter.and(field, Condition::from_json(json)?)))
    }

    fn and(mut self, field: impl Into<String>, condition: Condition) -> Self {
        self.0.push((field.into(), condition));
        self
    }

    /// The field equals `value`. `1` equals `1.0`.
    #[must_use]
    pub fn eq(self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.and(field, Condition::Eq(value.into()))
    }

    /// The field does not equal `value`.
    #[must_use]
    pub fn ne(self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.and(field, Condition::Ne(value.into()))
    }

    /// The field is greater than `value`.
    #[must_use]
    pub fn gt(self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.and(field, Condition::Order(Ordering::is_gt, value.into()))
    }

    /// The field is at least `value`.
    #[must_use]
    pub fn gte(self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.and(field, Condition::Order(Ordering::is_ge, value.into()))
    }

    /// The field is less than `value`.
    #[must_use]
    pub fn lt(self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.and(field, Condition::Order(Ordering::is_lt, value.into()))
    }

    /// The field is at most `value`.
    #[must_use]
    pub fn lte(self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.and(field, Condition::Order(Ordering::is_le, value.into()))
    }

    /// The field is an object that passes `filter`.
    #[must_use]
    pub fn nested(self, field: impl Into<String>, filter: Filter) -> Self {
        self.and(field, Condition::Object(filter))
    }

    /// Whether `value` passes.
    pub fn matches(&self, value: &Value) -> bool {
        self.0.iter().all(|(field, condition)| condition.holds(&value[field]))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn extend(&mut self, other: Filter) {
        self.0.extend(other.0);
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_fields(&Map::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Condition {
    fn from_json(json: &Value) -> Result<Self, StoreError> {
        Ok(match json {
            Value::Object(operators) if operators.keys().any(|key| key.starts_with('$')) => {
                Self::All(operators.iter().map(|(name, value)| Self::operator(name, value)).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => Self::Object(Filter::from_fields(fields)?),
            Value::Array(members) => Self::List(members.iter().map(Self::from_json).collect::<Result<_, _>>()?),
            _ => Self::Eq(json.clone()),
        })
    }

    fn operator(name: &str, value: &Value) -> Result<Self, StoreError> {
        let value = value.clone();
        match name {
            "$eq" => Ok(Self::Eq(value)),
            "$ne" => Ok(Self::Ne(value)),
            "$gt" => Ok(Self::Order(Ordering::is_gt, value)),
            "$gte" => Ok(Self::Order(Ordering::is_ge, value)),
            "$lt" => Ok(Self::Order(Ordering::is_lt, value)),
            "$lte" => Ok(Self::Order(Ordering::is_le, value)),
            _ => Err(StoreError::InvalidFilter(format!("{name:?} is not one of $eq, $ne, $gt, $gte, $lt and $lte"))),
        }
    }

    fn holds(&self, value: &Value) -> bool {
        match self {
            Self::Eq(other) => equal(value, other),
            Self::Ne(other) => !equal(value, other),
            Self::Order(accept, other) => order(value, other).is_some_and(accept),
            Self::All(conditions) => conditions.iter().all(|condition| condition.holds(value)),
            Self::Object(filter) => value.is_object() && filter.matches(value),
            Self::List(conditions) => value.as_array().is_some_and(|members| {
                members.len() == conditions.len() && conditions.iter().zip(members).all(|(c, member)| c.holds(member))
            }),
        }
    }
}

fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => order_numbers(a, b) == Some(Ordering::Equal),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => order_numbers(a, b),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => None,
    }
}

/// Integers are compared as such, because floats cannot tell large ones apart.
fn order_numbers(a: &Number, b: &Number) -> Option<Ordering> {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}
