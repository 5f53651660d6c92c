//! The old call that lists classic groups. It alone gives members' raw bytes, and rdkafka's
//! wrapper panics on an id that is not UTF-8.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::time::Duration;

use rdkafka::bindings::*;

use super::values::{c_string, checked, slice, text};
use crate::kafka::messages::{Code, RawGroup, RawMember};

unsafe extern "C" {
    // The bindings return an enum here, which a code from a newer broker would make invalid.
    #[link_name = "rd_kafka_list_groups"]
    fn list_groups(
        handle: *mut rd_kafka_t,
        group: *const c_char,
        list: *mut *const rd_kafka_group_list,
        timeout: c_int,
    ) -> c_int;
}

/// Blocks. When a broker does not answer in time, gives the groups of the others.
///
/// # Safety
///
/// `handle` is alive.
pub unsafe fn list(
    handle: *mut rd_kafka_t,
    group: Option<&str>,
    timeout: Duration,
) -> Result<Vec<RawGroup>, Code> {
    let (group, mut list) = (group.map(c_string), ptr::null());
    let name = group.as_ref().map_or(ptr::null(), |name| name.as_ptr());
    // SAFETY: the name outlives the call. The list is null, or ours to read and to destroy once.
    unsafe {
        let code = list_groups(handle, name, &mut list, timeout.as_millis() as c_int);
        if list.is_null() {
            return checked(code).map(|()| Vec::new());
        }
        let groups = (0..(*list).group_cnt as usize).map(|index| raw_group((*list).groups.add(index)));
        let groups = groups.collect();
        rd_kafka_group_list_destroy(list);
        Ok(groups)
    }
}

unsafe fn raw_group(raw: *const rd_kafka_group_info) -> RawGroup {
    // SAFETY: the caller's group is alive, with as many members and bytes as it says.
    unsafe {
        let bytes = |data: *mut c_void, size: c_int| slice(data.cast::<u8>(), size.max(0) as usize).to_vec();
        let members = slice((*raw).members, (*raw).member_cnt as usize).iter().map(|member| RawMember {
            id: text(member.member_id),
            client_id: text(member.client_id),
            host: text(member.client_host),
            subscription: bytes(member.member_metadata, member.member_metadata_size),
            assignment: bytes(member.member_assignment, member.member_assignment_size),
        });
        RawGroup {
            name: text((*raw).group),
            state: text((*raw).state),
            protocol_type: text((*raw).protocol_type),
            assignor: text((*raw).protocol),
            members: members.collect(),
        }
    }
}
