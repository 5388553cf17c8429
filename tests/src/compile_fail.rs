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
