RWByteAddressBuffer value : register(u0);

[numthreads(1, 1, 1)]
void main()
{
    uint _e2 = asuint(value.Load(0));
    value.Store(0, asuint(reversebits(_e2)));
    return;
}
