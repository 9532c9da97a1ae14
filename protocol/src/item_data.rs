//! Reading items' data out of a frame without a copy for each.

use bytes::Bytes;
use rkyv::rancor::{Failure, Fallible, Strategy};
use rkyv::vec::{ArchivedVec, VecResolver};
use rkyv::with::{ArchiveWith, DeserializeWith, SerializeWith};
use rkyv::{Archive, Place, Serialize};

/// Data that shares a frame keeps the socket's whole buffer in memory, which a small frame is not worth.
const SHARED_FROM_BYTES: usize = 32 * 1024;

/// Archives a field as rkyv does any `Bytes`.
pub struct ItemData;

/// The archive that is being read.
pub struct Source<'a>(pub(crate) &'a Bytes);

impl ArchiveWith<Bytes> for ItemData {
    type Archived = ArchivedVec<u8>;
    type Resolver = VecResolver;

    #[inline]
    fn resolve_with(data: &Bytes, resolver: VecResolver, out: Place<Self::Archived>) {
        data.resolve(resolver, out);
    }
}

impl<S: Fallible + ?Sized> SerializeWith<Bytes, S> for ItemData
where
    Bytes: Serialize<S, Resolver = VecResolver>,
{
    #[inline]
    fn serialize_with(data: &Bytes, serializer: &mut S) -> Result<VecResolver, S::Error> {
        data.serialize(serializer)
    }
}

impl DeserializeWith<ArchivedVec<u8>, Bytes, Strategy<Source<'_>, Failure>> for ItemData {
    #[inline]
    fn deserialize_with(
        data: &ArchivedVec<u8>,
        source: &mut Strategy<Source<'_>, Failure>,
    ) -> Result<Bytes, Failure> {
        let Source(archive) = **source;
        Ok(match archive.len() >= SHARED_FROM_BYTES {
            true => archive.slice_ref(data),
            false => Bytes::copy_from_slice(data),
        })
    }
}
