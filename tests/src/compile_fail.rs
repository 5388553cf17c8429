//! What the compiler must refuse. Each refused example differs from the accepted one in one line.
//!
//! ```
//! # use estimates_model::{EstimatePracticeHandler, v1::*};
//! # use symbolon_core::*;
//! # struct UseCase;
//! impl EstimatePracticeHandler for UseCase {
//!     async fn estimate_practice(&self, _: &QueryContext, _: EstimatePractice) -> Result<Estimate, HandlerError> {
//!         Ok(Default::default())
//!     }
//! }
//! estimates_messaging::estimate_practice(UseCase);
//! ```
//!
//! A wrong result type:
//!
//! ```compile_fail
//! # use estimates_model::{EstimatePracticeHandler, v1::*};
//! # use symbolon_core::*;
//! # struct UseCase;
//! impl EstimatePracticeHandler for UseCase {
//!     async fn estimate_practice(&self, _: &QueryContext, _: EstimatePractice) -> Result<Empty, HandlerError> {
//!         Ok(Default::default())
//!     }
//! }
//! estimates_messaging::estimate_practice(UseCase);
//! ```
//!
//! A wrong input type:
//!
//! ```compile_fail
//! # use estimates_model::{EstimatePracticeHandler, v1::*};
//! # use symbolon_core::*;
//! # struct UseCase;
//! impl EstimatePracticeHandler for UseCase {
//!     async fn estimate_practice(&self, _: &QueryContext, _: Estimate) -> Result<Estimate, HandlerError> {
//!         Ok(Default::default())
//!     }
//! }
//! estimates_messaging::estimate_practice(UseCase);
//! ```
//!
//! A handler registered for another kind:
//!
//! ```compile_fail
//! # use estimates_model::{EstimatePracticeHandler, v1::*};
//! # use symbolon_core::*;
//! # struct UseCase;
//! impl EstimatePracticeHandler for UseCase {
//!     async fn estimate_practice(&self, _: &QueryContext, _: EstimatePractice) -> Result<Estimate, HandlerError> {
//!         Ok(Default::default())
//!     }
//! }
//! catalog_messaging::get_exercise(UseCase);
//! ```
//!
//! A handler cannot be kept behind `dyn`, to be called by another:
//!
//! ```compile_fail,E0038
//! struct UseCase(Box<dyn estimates_model::EstimatePracticeHandler>);
//! ```
//!
//! A query's handler is given no `Repository`:
//!
//! ```compile_fail,E0050
//! # use estimates_model::{EstimatePracticeHandler, v1::*};
//! # use symbolon_core::*;
//! # struct UseCase;
//! impl EstimatePracticeHandler for UseCase {
//!     async fn estimate_practice(&self, _: &QueryContext, _: &mut Repository<()>, _: EstimatePractice) -> Result<Estimate, HandlerError> {
//!         Ok(Default::default())
//!     }
//! }
//! ```
//!
//! An aggregate records its own owner's events, and no other's:
//!
//! ```
//! # use symbolon_core::*;
//! # #[derive(Clone)] struct Plan;
//! impl Aggregate for Plan {
//!     const NAME: &'static str = "plan";
//!     const OWNER: Option<&'static str> = Some("testbed");
//! }
//! Repository::<Plan>::new(None, 0).record(testbed_model::v1::Noted::default());
//! ```
//!
//! ```compile_fail,E0080
//! # use symbolon_core::*;
//! # #[derive(Clone)] struct Plan;
//! impl Aggregate for Plan {
//!     const NAME: &'static str = "plan";
//!     const OWNER: Option<&'static str> = Some("practice");
//! }
//! Repository::<Plan>::new(None, 0).record(testbed_model::v1::Noted::default());
//! ```
//!
//! Documents take states, and no increments:
//!
//! ```
//! # use symbolon_core::*;
//! # use symbolon_runtime::{Documents, Service};
//! # #[derive(Clone, serde::Serialize, serde::Deserialize)] struct Count;
//! # impl Aggregate for Count { const NAME: &'static str = "count"; }
//! # impl Document for Count {}
//! # impl std::ops::Add for Count { type Output = Self; fn add(self, _: Self) -> Self { self } }
//! impl testbed_model::BumpedHandler for Count {
//!     type Output = Projection<Count>;
//!     async fn bumped(&self, _: &EventContext, _: testbed_model::v1::Bumped) -> Result<Self::Output, Fault> {
//!         Err(Fault::permanent("unused"))
//!     }
//! }
//! let registration = testbed_messaging::bumped("count", Count).kept_in(Documents);
//! let _ = Service::builder(symbolon_tests::LISTENER).register(registration);
//! ```
//!
//! ```compile_fail,E0277
//! # use symbolon_core::*;
//! # use symbolon_runtime::{Documents, Service};
//! # #[derive(Clone, serde::Serialize, serde::Deserialize)] struct Count;
//! # impl Aggregate for Count { const NAME: &'static str = "count"; }
//! # impl Document for Count {}
//! # impl std::ops::Add for Count { type Output = Self; fn add(self, _: Self) -> Self { self } }
//! impl testbed_model::BumpedHandler for Count {
//!     type Output = Increment<Count>;
//!     async fn bumped(&self, _: &EventContext, _: testbed_model::v1::Bumped) -> Result<Self::Output, Fault> {
//!         Err(Fault::permanent("unused"))
//!     }
//! }
//! let registration = testbed_messaging::bumped("count", Count).kept_in(Documents);
//! let _ = Service::builder(symbolon_tests::LISTENER).register(registration);
//! ```
