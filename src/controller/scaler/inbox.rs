//! How the watch of scalers reaches a scaler's task.

use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::stored::Declared;
use crate::lock::lock;

pub enum Order {
    Follow(Declared),
    Stop,
}

/// Holds only the latest order.
#[derive(Default)]
pub struct Inbox {
    /// Also notified of a new reading, and of a change to anything else that the decision rests on.
    pub(super) news: Arc<Notify>,
    order: Mutex<Option<Order>>,
}

impl Inbox {
    pub fn send(&self, order: Order) {
        *lock(&self.order) = Some(order);
        self.news.notify_one();
    }

    pub(super) fn take(&self) -> Option<Order> {
        lock(&self.order).take()
    }
}
